// Package location defines the URL state of the run page. It does not use the DOM.
package location

import (
	"net/url"
	"strconv"
	"strings"

	"squadwatch/shared/event"
	"squadwatch/shared/route"
	"squadwatch/wasm/ui/runpage/viewmodel"
)

// A ViewKind selects the main view of the page.
type ViewKind string

// Values of the "view" URL parameter.
const (
	MemberView  ViewKind = ""
	SquadView   ViewKind = "squad"
	FilesView   ViewKind = "files"
	ChangesView ViewKind = "changes"
)

// A Location is the navigation state within a run. The URL encodes all of it.
type Location struct {
	SessionID, RunID string

	// MemberID is empty if the member is selected automatically.
	MemberID string
	// ItemKey is the key of the block that was last expanded or navigated to.
	ItemKey string
	// Seq is the replay position, or 0 for the live run.
	Seq              int
	View             ViewKind
	Filter           viewmodel.Filter
	FilePath, TaskID string
}

const showErrorsValue = "errors"

var categoriesByShowValue = map[string]event.Category{
	"thinking": event.Thought, "tools": event.ToolCall, "output": event.StepOutput, "log": event.Log,
}

// FromRoute decodes r and query, ignoring unknown or invalid parameters.
func FromRoute(r route.Route, query url.Values) Location {
	parsed := Location{
		SessionID: r.Session, RunID: r.Run, MemberID: r.Member, FilePath: query.Get("file"), TaskID: query.Get("task"),
		Filter: viewmodel.Filter{
			Search:   strings.TrimSpace(query.Get("q")),
			Category: categoriesByShowValue[query.Get("show")], Failed: query.Get("show") == showErrorsValue,
		},
	}
	if seq, err := strconv.ParseUint(query.Get("at"), 10, 31); err == nil {
		parsed.Seq = int(seq)
	}
	if v := ViewKind(query.Get("view")); v == SquadView || v == FilesView || v == ChangesView {
		parsed.View = v
	}
	if key := query.Get("item"); key != "" {
		parsed = parsed.WithItem(strings.TrimPrefix(key, r.Run+"/"))
	}
	return parsed
}

// ParseURL decodes address. ok is false if it is not the URL of a run page.
func ParseURL(rawURL string) (parsed Location, ok bool) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return parsed, false
	}
	r := route.Parse(u.EscapedPath())
	return FromRoute(r, u.Query()), r.Page == route.Run
}

// Root returns l with only SessionID and RunID set.
func (l Location) Root() Location { return Location{SessionID: l.SessionID, RunID: l.RunID} }

// WithMember returns l with member id selected and no ItemKey.
func (l Location) WithMember(id string) Location {
	l.MemberID, l.ItemKey = id, ""
	return l
}

// WithItem returns l with ItemKey set to key, and MemberID to the first segment of key.
func (l Location) WithItem(key string) Location {
	escaped, _, _ := strings.Cut(key, "/")
	if memberID, err := url.PathUnescape(escaped); err == nil {
		l.MemberID, l.ItemKey = memberID, key
	}
	return l
}

// WithFile returns l with path selected in the files view.
func (l Location) WithFile(path string) Location {
	l.View, l.FilePath = FilesView, path
	return l
}

// ShowsResults reports whether the page lists matching items of all members, rather than a view.
func (l Location) ShowsResults() bool { return l.Filter.Search != "" || l.Filter.Failed }

// URL returns the path and query that encode l.
func (l Location) URL() string {
	rawURL := route.RunPath(l.SessionID, l.RunID)
	if l.MemberID != "" {
		rawURL = route.MemberPath(l.SessionID, l.RunID, l.MemberID)
	}
	query := url.Values{}
	setParameter := func(name, value string, condition bool) {
		if condition && value != "" {
			query.Set(name, value)
		}
	}
	setParameter("item", l.ItemKey, true)
	setParameter("at", strconv.Itoa(l.Seq), l.Seq > 0)
	setParameter("view", string(l.View), true)
	setParameter("file", l.FilePath, l.View == FilesView)
	setParameter("task", l.TaskID, true)
	setParameter("q", l.Filter.Search, true)
	setParameter("show", showErrorsValue, l.Filter.Failed)
	for name, category := range categoriesByShowValue {
		setParameter("show", name, category == l.Filter.Category)
	}
	if len(query) == 0 {
		return rawURL
	}
	return rawURL + "?" + query.Encode()
}
