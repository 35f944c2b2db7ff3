package upload

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/formats"
	"squadwatch/server/adapter/otlp"
	"squadwatch/shared/event"
)

// A sourceFile is a file that may contain agent events.
type sourceFile struct {
	path   string
	info   fs.FileInfo
	origin adapter.Origin
}

// A fileGroup is the files of one run: the primary file, if present, followed by those of its sub-agents.
type fileGroup []*sourceFile

// A fileScanner groups files by run. It caches each file's origin.
type fileScanner struct {
	format adapter.Format
	files  map[string]*sourceFile
	// knownVersions holds the origins from earlier uploads, by absolute path.
	knownVersions map[string]fileVersion
}

var streamExtensions = []string{".jsonl", ".ndjson", ".json", ".sse"}

// scanGroups returns the runs in paths, which are files or directories. It skips a directory's files
// that contain no agent events, and adds the sub-agent files of each file in paths.
func (f *fileScanner) scanGroups(paths []string) (groups []fileGroup, err error) {
	var primaryFiles []*sourceFile
	// isRequested distinguishes sub-agent files in paths from those that visitSubAgentFiles found.
	subAgents, isRequested, isCollected := map[string]*sourceFile{}, map[*sourceFile]bool{}, map[*sourceFile]bool{}
	collectFile := func(file *sourceFile, requested bool) {
		if file.origin.SubAgent != "" {
			subAgents[file.path], isRequested[file] = file, isRequested[file] || requested
		} else if requested && !isCollected[file] {
			primaryFiles, isCollected[file] = append(primaryFiles, file), true
		}
	}
	searchedPrefixes := map[string]bool{}
	for _, path := range paths {
		info, statErr := os.Stat(path)
		switch {
		case statErr != nil:
			err = errors.Join(err, statErr)
		case info.IsDir():
			err = errors.Join(err, f.walkDirectory(path, func(file *sourceFile) { collectFile(file, true) }))
		default:
			file, inspectErr := f.inspectFile(path)
			if inspectErr != nil {
				err = errors.Join(err, inspectErr)
				continue
			}
			collectFile(file, true)
			f.visitSubAgentFiles(file, searchedPrefixes, func(file *sourceFile) { collectFile(file, false) })
		}
	}

	byRun := map[string]fileGroup{}
	for _, path := range slices.Sorted(maps.Keys(subAgents)) {
		file := subAgents[path]
		byRun[file.origin.RunKey] = append(byRun[file.origin.RunKey], file)
	}
	orphans := maps.Clone(byRun)
	for _, primary := range primaryFiles {
		groups = append(groups, append(fileGroup{primary}, deduplicateSubAgents(primary, byRun[primary.origin.RunKey])...))
		delete(orphans, primary.origin.RunKey)
	}
	for _, key := range slices.Sorted(maps.Keys(orphans)) {
		if files := slices.DeleteFunc(orphans[key], func(file *sourceFile) bool { return !isRequested[file] }); len(files) > 0 {
			groups = append(groups, deduplicateSubAgents(files[0], files))
		}
	}
	return groups, err
}

// deduplicateSubAgents returns one file per sub-agent, preferring the one in the subdirectory named after primary.
func deduplicateSubAgents(primary *sourceFile, files fileGroup) fileGroup {
	var unique fileGroup
	indexes := map[string]int{}
	for _, file := range files {
		if i, isDuplicate := indexes[file.origin.SubAgent]; !isDuplicate {
			indexes[file.origin.SubAgent], unique = len(unique), append(unique, file)
		} else if strings.HasPrefix(file.path, trimExtension(primary.path)+string(filepath.Separator)) {
			unique[i] = file
		}
	}
	return unique
}

func (files fileGroup) listVersions() []fileVersion {
	versions := make([]fileVersion, len(files))
	for i, file := range files {
		versions[i] = file.getVersion()
	}
	return versions
}

func trimExtension(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) }

// visitSubAgentFiles calls visit for each file that may be a sub-agent transcript of the run in file.
func (f *fileScanner) visitSubAgentFiles(file *sourceFile, searchedPrefixes map[string]bool, visit func(*sourceFile)) {
	if file.origin.Transcript == nil || file.origin.SubAgent != "" {
		return
	}
	prefix := file.origin.Transcript.SubAgentFilePrefix
	// These directories are optional and were not requested, so errors are ignored.
	directory := filepath.Dir(file.path)
	_, session, _ := strings.Cut(file.origin.RunKey, ":")
	for _, subAgentDirectory := range []string{trimExtension(file.path), filepath.Join(directory, filepath.Base(session), "subagents")} {
		_ = f.walkDirectory(subAgentDirectory, visit)
	}
	if searchedPrefixes[directory+prefix] {
		return
	}
	searchedPrefixes[directory+prefix] = true
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) && entry.Type().IsRegular() {
			if sibling, err := f.inspectFile(filepath.Join(directory, entry.Name())); err == nil {
				visit(sibling)
			}
		}
	}
}

func (f *fileScanner) walkDirectory(directory string, visit func(*sourceFile)) (errs error) {
	// The trailing separator makes WalkDir follow directory if it is a symbolic link.
	err := filepath.WalkDir(directory+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && slices.Contains(streamExtensions, strings.ToLower(filepath.Ext(path))) {
			var file *sourceFile
			if file, err = f.inspectFile(path); err == nil && file.hasEvents() {
				visit(file)
			}
		}
		if !errors.Is(err, fs.ErrNotExist) {
			errs = errors.Join(errs, err)
		}
		return nil
	})
	return cmp.Or(err, errs)
}

func (file *sourceFile) hasEvents() bool {
	return file.origin.RunKey != "" || file.origin.Format == otlp.Format
}

// inspectFile returns the cache entry for path, with its file info and origin refreshed.
func (f *fileScanner) inspectFile(path string) (*sourceFile, error) {
	path = filepath.Clean(path)
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	file := f.files[path]
	if file == nil {
		file = &sourceFile{path: path}
		f.files[path] = file
	}
	previous := file.info
	file.info = info
	if known := f.knownVersions[getAbsolutePath(path)]; previous == nil && known.hasSameContent(file.getVersion()) {
		file.origin = known.Origin
		return file, nil
	}
	if info.Mode().IsRegular() && (previous == nil || isReplaced(previous, info) || !file.hasEvents() && previous.Size() != info.Size()) {
		file.origin, err = f.probeOrigin(path)
	}
	return file, err
}

func isReplaced(previous, current fs.FileInfo) bool {
	return !os.SameFile(previous, current) || current.Size() < previous.Size()
}

// maxProbeLines is the number of skipped lines after which format detection stops.
const maxProbeLines = 100

// probeOrigin decodes the file at path until its origin is known.
func (f *fileScanner) probeOrigin(path string) (adapter.Origin, error) {
	file, err := os.Open(path)
	if err != nil {
		return adapter.Origin{}, err
	}
	defer file.Close()
	invalidLineCount := 0
	d := formats.NewDecoder(adapter.Options{
		Format: f.format, OnInvalidLine: func(int, error) { invalidLineCount++ }, OnSpans: func([]byte) error { return nil },
	}, func(event.Event) {})
	for {
		origin, skippedCount := d.Origin(), invalidLineCount
		for _, count := range d.UnknownCounts() {
			skippedCount += count
		}
		if origin.RunKey != "" || origin.Format == otlp.Format && f.format == "" || origin.Format == "" && skippedCount > maxProbeLines {
			return origin, nil
		}
		if _, err := io.CopyN(d, file, 8<<10); errors.Is(err, io.EOF) {
			err = d.Close()
			return d.Origin(), err
		} else if err != nil {
			return origin, err
		}
	}
}
