package gitrepo

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/errorcode"
)

// maxListedDiffBytes is the size of the largest diff that a page of several files includes.
const maxListedDiffBytes = 256 << 10

// A ChangedFile describes the changes to one file.
type ChangedFile struct {
	// PreviousPath is empty unless the file was renamed.
	Path, PreviousPath       string
	AddedLines, RemovedLines int
	IsBinary                 bool
	// Diff is empty if it was omitted because of its size.
	Diff string

	// sectionCount is the number of "diff --git" sections, which is 2 if the file's type changed.
	sectionCount         int
	diffOffset, diffSize int64
}

// A ChangeList is a page of the changed files, with the totals of all of them.
type ChangeList struct {
	pagination.List[ChangedFile]
	FileCount, AddedLines, RemovedLines int
}

// ListChanges returns a page of the files that a run has changed, sorted by path. If onlyPath is not
// empty, the page has only that file. Diffs are included from the smallest up, to maxDiffBytes in total.
func (s *Store) ListChanges(ctx context.Context, runID, onlyPath string, page pagination.Page) (ChangeList, error) {
	afterPath, err := hex.DecodeString(page.After)
	if err != nil {
		return ChangeList{}, apperror.New(errorcode.Invalid, "after must be the endCursor of a page of changes, not %.80q", page.After)
	}
	output, err := s.compareSnapshots(ctx, runID, "", writeStatsAndDiff)
	if err != nil {
		return ChangeList{}, err
	}
	defer output.Close()
	files, err := parseChanges(output)
	if err != nil {
		return ChangeList{}, fmt.Errorf("cannot parse the output of git diff-tree: %w", err)
	}
	list := ChangeList{FileCount: len(files)}
	for _, changed := range files {
		list.AddedLines += changed.AddedLines
		list.RemovedLines += changed.RemovedLines
	}
	files = slices.DeleteFunc(files, func(changed ChangedFile) bool {
		return changed.Path <= string(afterPath) || onlyPath != "" && toValidUTF8(changed.Path) != onlyPath
	})
	slices.SortFunc(files, func(a, b ChangedFile) int { return cmp.Compare(a.Path, b.Path) })
	list.List = pagination.NewList(files[:min(len(files), page.First+1)], page, func(changed ChangedFile) string { return hex.EncodeToString([]byte(changed.Path)) })
	for index := range list.Nodes {
		changed := &list.Nodes[index]
		changed.Path, changed.PreviousPath = toValidUTF8(changed.Path), toValidUTF8(changed.PreviousPath)
	}
	return list, loadDiffs(output, list.Nodes)
}

func toValidUTF8(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func writeStatsAndDiff(ctx context.Context, g Git, w io.Writer, fromCommit, toCommit string) error {
	return g.Run(ctx, nil, w, "diff-tree", "-r", "-z", "--raw", "--numstat", "--patch", "--find-renames", fromCommit, toCommit)
}

func loadDiffs(output io.ReaderAt, files []ChangedFile) error {
	bySize := make([]*ChangedFile, len(files))
	for index := range files {
		bySize[index] = &files[index]
	}
	slices.SortStableFunc(bySize, func(a, b *ChangedFile) int { return cmp.Compare(a.diffSize, b.diffSize) })
	remainingBytes := int64(maxDiffBytes)
	for _, changed := range bySize {
		if remainingBytes -= changed.diffSize; remainingBytes < 0 || len(files) > 1 && changed.diffSize > maxListedDiffBytes {
			break
		}
		text := make([]byte, changed.diffSize)
		if _, err := output.ReadAt(text, changed.diffOffset); err != nil {
			return err
		}
		changed.Diff = toValidUTF8(string(text))
	}
	return nil
}

// A fieldReader reads NUL-terminated fields. It keeps the first error, and the count of bytes read.
type fieldReader struct {
	*bufio.Reader
	offset int64
	err    error
}

func (r *fieldReader) readField() (field string) {
	if r.err == nil {
		field, r.err = r.ReadString(0)
		r.offset += int64(len(field))
	}
	return strings.TrimSuffix(field, "\x00")
}

// parseChanges reads the output of writeStatsAndDiff: the raw records, the numstat records, and the diffs, each in the same order.
func parseChanges(output io.Reader) ([]ChangedFile, error) {
	reader := fieldReader{Reader: bufio.NewReader(output)}
	var files []ChangedFile
	for reader.err == nil {
		if next, _ := reader.Peek(1); string(next) != ":" {
			break
		}
		record := reader.readField()
		changed := ChangedFile{Path: reader.readField(), sectionCount: 1}
		switch status := record[strings.LastIndexByte(record, ' ')+1:]; {
		case strings.HasPrefix(status, "R"):
			changed.PreviousPath, changed.Path = changed.Path, reader.readField()
		case status == "T":
			changed.sectionCount = 2
		}
		files = append(files, changed)
	}
	for index := range files {
		changed := &files[index]
		added, remainingColumns, _ := strings.Cut(reader.readField(), "\t")
		removed, name, _ := strings.Cut(remainingColumns, "\t")
		if name == "" { // The two paths of a rename follow.
			reader.readField()
			reader.readField()
		}
		if changed.IsBinary = added == "-"; !changed.IsBinary {
			var addedErr, removedErr error
			changed.AddedLines, addedErr = strconv.Atoi(added)
			changed.RemovedLines, removedErr = strconv.Atoi(removed)
			reader.err = cmp.Or(reader.err, addedErr, removedErr)
		}
	}
	if len(files) == 0 {
		return nil, nil
	}
	if reader.readField(); reader.err != nil { // An empty field precedes the diffs.
		return nil, reader.err
	}
	return files, reader.locateDiffs(files)
}

// locateDiffs sets the diffOffset and diffSize of each file, without holding a whole line in memory.
func (r *fieldReader) locateDiffs(files []ChangedFile) error {
	var offsets []int64
	for atLineStart := true; ; {
		chunk, err := r.ReadSlice('\n')
		if atLineStart && bytes.HasPrefix(chunk, []byte("diff --git ")) {
			offsets = append(offsets, r.offset)
		}
		r.offset += int64(len(chunk))
		if errors.Is(err, io.EOF) {
			break
		}
		if atLineStart = err == nil; !atLineStart && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
	offsets = append(offsets, r.offset)
	for index := range files {
		changed := &files[index]
		if len(offsets) <= changed.sectionCount {
			return fmt.Errorf("the diff of %q is missing", changed.Path)
		}
		changed.diffOffset, changed.diffSize = offsets[0], offsets[changed.sectionCount]-offsets[0]
		offsets = offsets[changed.sectionCount:]
	}
	return nil
}
