package files

import (
	"io"
	"net/http"
	"strconv"
	"strings"

	"squadwatch/server/eventlog/store"
	"squadwatch/server/workspace/gitrepo"
)

func (h handlers) putRepository(w http.ResponseWriter, r *http.Request, session *store.Session) error {
	if err := h.repositories.SaveUpload(session.ID, r.Body); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// NewPatchHandler serves a run's patch or, with the query parameter "bases", the git pack of the patch's pre-images.
func NewPatchHandler(runs RunGetter, repositories *gitrepo.Store) http.Handler {
	return requireRun(runs, func(w http.ResponseWriter, r *http.Request, run *store.Run) error {
		header, query := w.Header(), r.URL.Query()
		header.Set(gitrepo.UnfinishedHeader, strconv.FormatBool(!run.Status.Ended()))
		openPatch := repositories.OpenPatch
		if query.Has("bases") {
			openPatch = repositories.OpenBasePack
		}
		patch, err := openPatch(r.Context(), run.ID, query.Get("since"))
		if err != nil {
			return err
		}
		defer patch.Close()
		header.Set("Content-Type", plainTextType)
		header.Set("Content-Disposition", `attachment; filename="`+run.ID+`.patch"`)
		header.Set("Content-Length", strconv.FormatInt(patch.Size(), 10))
		header.Set(gitrepo.HeadHeader, patch.Head)
		header.Set(gitrepo.AncestorsHeader, strings.Join(patch.AncestorRunIDs, " "))
		_, _ = io.Copy(w, patch) // The client may have disconnected.
		return nil
	})
}
