package gitrepo

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/jsonutil"
)

// An upload is a gzipped tar of these entries, in this order. A repository without a commit has no history.
const (
	manifestEntryName = "manifest.json"
	historyEntryName  = "history.pack"
	// filesPrefix is the name prefix of work tree files, and dependenciesPrefix that of files in dependency directories.
	filesPrefix        = "files/"
	dependenciesPrefix = "dependencies/"
)

const maxManifestBytes = 32 << 20

// A Manifest describes the repository that an upload was made from.
type Manifest struct {
	// Head is the commit that is checked out, if there is one, and Branch its ref, unless it is detached.
	Head   string `json:"head,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Refs maps the branches and tags to their objects.
	Refs map[string]string `json:"refs,omitempty"`
	// ShallowCommits lists the commits at which a shallow clone's history ends.
	ShallowCommits []string `json:"shallow,omitempty"`
	// Dependencies lists the ignored dependency directories that the upload includes.
	Dependencies []string `json:"dependencies,omitempty"`
	// IgnorePatterns holds the user's ignore patterns that are in no .gitignore.
	IgnorePatterns string `json:"ignored,omitempty"`
}

var (
	objectIDPattern = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	refNamePattern  = regexp.MustCompile(`^refs/[^\x00-\x20\x7f]+$`)
)

func (manifest *Manifest) validate() error {
	ids, refs := manifest.ShallowCommits, []string{}
	if manifest.Head != "" {
		ids = append(ids, manifest.Head)
	}
	if manifest.Branch != "" {
		refs = append(refs, manifest.Branch)
	}
	for ref, id := range manifest.Refs {
		refs, ids = append(refs, ref), append(ids, id)
	}
	for _, id := range ids {
		if !objectIDPattern.MatchString(id) {
			return fmt.Errorf("%.80q is not an object id", id)
		}
	}
	for _, ref := range refs {
		if !refNamePattern.MatchString(ref) {
			return fmt.Errorf("%.80q is not a ref", ref)
		}
	}
	return nil
}

// An archiveVisitor holds the callbacks that readArchive calls for each entry, in order.
type archiveVisitor struct {
	onManifest func(*Manifest) error
	onHistory  func(pack io.Reader) error
	onFile     func(f treeFile, isDependency bool) error
}

func newMalformedError(cause error) error {
	return apperror.New(errorcode.Invalid, "the upload is not a repository as `squadwatch run --repo` packs it: %v", cause)
}

func (u archiveVisitor) readArchive(upload io.Reader) error {
	gzipReader, err := gzip.NewReader(upload)
	if err != nil {
		return newMalformedError(err)
	}
	archive := tar.NewReader(gzipReader)
	if header, err := archive.Next(); err != nil || header.Name != manifestEntryName || header.Size > maxManifestBytes {
		return newMalformedError(errors.New("it does not start with a manifest"))
	}
	var manifest Manifest
	if err := json.UnmarshalRead(archive, &manifest, jsonutil.Lenient); err != nil {
		return newMalformedError(err)
	}
	if err := manifest.validate(); err != nil {
		return newMalformedError(err)
	}
	if err := u.onManifest(&manifest); err != nil {
		return err
	}
	for usage := new(quota); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return newMalformedError(err)
		}
		if err := usage.addFile(header.Name, header.Size); err != nil {
			return err
		}
		if err := u.visitEntry(header, archive); err != nil {
			return err
		}
	}
	// The gzip checksum is verified only at EOF.
	if _, err := gzipReader.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		return newMalformedError(errors.New("it is damaged at its end"))
	}
	return nil
}

func (u archiveVisitor) visitEntry(header *tar.Header, content io.Reader) error {
	if header.Name == historyEntryName {
		return u.onHistory(content)
	}
	directory, name, _ := strings.Cut(header.Name, "/")
	isDependency := directory+"/" == dependenciesPrefix
	if !isDependency && directory+"/" != filesPrefix || !isTreePath(name) ||
		header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeSymlink {
		return newMalformedError(fmt.Errorf("%.200q does not belong in it", header.Name))
	}
	f := treeFile{path: name, perm: header.FileInfo().Mode(), linkTarget: header.Linkname, size: header.Size, content: content}
	f.perm = f.getGitMode()
	return u.onFile(f, isDependency)
}

// IsObjectID reports whether id is a full SHA-1 or SHA-256 object ID.
func IsObjectID(id string) bool { return objectIDPattern.MatchString(id) }
