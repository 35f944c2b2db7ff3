package gitrepo

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json/v2"
	"errors"
	"io"
	"os"

	"squadwatch/shared/jsonutil"
)

// An ArchiveWriter writes the upload that Store.Save reads, and enforces the size limits.
// Call its methods in declaration order.
type ArchiveWriter struct {
	gzipWriter *gzip.Writer
	tarWriter  *tar.Writer
	usage      quota
}

// NewArchiveWriter starts an archive in w and writes manifest to it.
func NewArchiveWriter(w io.Writer, manifest *Manifest) (*ArchiveWriter, error) {
	manifestJSON, err := json.Marshal(manifest, jsonutil.Lenient)
	if err != nil {
		return nil, err
	}
	gzipWriter, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // The level is valid.
	archive := &ArchiveWriter{gzipWriter: gzipWriter, tarWriter: tar.NewWriter(gzipWriter)}
	return archive, writeEntry(archive.tarWriter, "", treeFile{path: manifestEntryName, size: int64(len(manifestJSON)), content: bytes.NewReader(manifestJSON)})
}

// WriteHistory writes a git pack of size bytes.
func (a *ArchiveWriter) WriteHistory(pack io.Reader, size int64) error {
	if err := a.usage.addFile("its history", size); err != nil {
		return err
	}
	return writeEntry(a.tarWriter, "", treeFile{path: historyEntryName, size: size, content: pack})
}

// WriteFiles writes the files in root at workTreePaths and dependencyPaths.
func (a *ArchiveWriter) WriteFiles(root *os.Root, workTreePaths, dependencyPaths []string) error {
	if err := readFiles(root, workTreePaths, &a.usage, func(f treeFile) error { return writeEntry(a.tarWriter, filesPrefix, f) }); err != nil {
		return err
	}
	return readFiles(root, dependencyPaths, &a.usage, func(f treeFile) error { return writeEntry(a.tarWriter, dependenciesPrefix, f) })
}

// Close completes the archive. It does not close the underlying writer.
func (a *ArchiveWriter) Close() error { return errors.Join(a.tarWriter.Close(), a.gzipWriter.Close()) }

func writeEntry(archive *tar.Writer, prefix string, f treeFile) error {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: prefix + f.path, Mode: int64(f.getGitMode()), Size: f.size}
	if f.linkTarget != "" {
		header.Typeflag, header.Linkname = tar.TypeSymlink, f.linkTarget
		return archive.WriteHeader(header)
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.CopyN(archive, f.content, f.size)
	return err
}
