package gitrepo

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"squadwatch/server/platform/apperror"
)

func buildArchive(headers ...*tar.Header) []byte {
	var archiveData bytes.Buffer
	gzipWriter := gzip.NewWriter(&archiveData)
	archive := tar.NewWriter(gzipWriter)
	_ = writeEntry(archive, "", treeFile{path: manifestEntryName, size: 2, content: strings.NewReader("{}")})
	for _, header := range headers {
		_ = archive.WriteHeader(header)
	}
	_, _ = archive.Close(), gzipWriter.Close()
	return archiveData.Bytes()
}

func TestMalformedUploadIsRejected(t *testing.T) {
	t.Parallel()
	store, validArchive := NewStore(t.TempDir()), buildArchive(&tar.Header{Name: "files/a"})
	for expected, body := range map[string][]byte{
		"invalid header":   []byte("this is no archive"),
		"damaged":          validArchive[:len(validArchive)-4],
		"files/../a":       buildArchive(&tar.Header{Name: "files/../a"}),
		"files/.GIT/hooks": buildArchive(&tar.Header{Name: "files/.GIT/hooks"}),
		"files/hard":       buildArchive(&tar.Header{Name: "files/hard", Typeflag: tar.TypeLink, Linkname: "a"}),
		"limit of 4 GiB":   buildArchive(&tar.Header{Name: "files/a", Size: maxRepositoryBytes + 1}),
	} {
		if err := store.SaveUpload("session", bytes.NewReader(body)); err == nil || !strings.Contains(apperror.FromError(err).Message, expected) || store.hasUpload("session") {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func FuzzUpload(f *testing.F) {
	f.Add(buildArchive(&tar.Header{Name: "files/a"}, &tar.Header{Name: "dependencies/b", Typeflag: tar.TypeSymlink, Linkname: "a"}))
	f.Fuzz(func(t *testing.T, body []byte) {
		_ = archiveVisitor{
			onManifest: func(*Manifest) error { return nil },
			onHistory:  func(io.Reader) error { return nil },
			onFile: func(f treeFile, _ bool) error {
				if !filepath.IsLocal(f.path) {
					t.Errorf("non-local path %q was accepted", f.path)
				}
				return nil
			},
		}.readArchive(bytes.NewReader(body))
	})
}

func FuzzParseChanges(f *testing.F) {
	f.Add(":100644 100644 1 2 R90\x00a\x00b\x001\t1\t\x00a\x00b\x00\x00diff --git a/a b/b\n")
	f.Fuzz(func(t *testing.T, output string) {
		files, err := parseChanges(strings.NewReader(output))
		for _, changed := range files {
			if err == nil && !strings.HasPrefix(output[changed.diffOffset:][:changed.diffSize], "diff --git ") {
				t.Errorf("wrong diff range in %+v", changed)
			}
		}
	})
}
