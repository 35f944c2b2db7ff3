package upload

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json/v2"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"squadwatch/server/adapter"
	"squadwatch/server/cli/client"
	"squadwatch/server/platform/atomicfile"
	"squadwatch/server/platform/version"
	"squadwatch/shared/jsonutil"
)

// runsPerQuery keeps a query for many runs within the server's limit on selections.
const runsPerQuery = 100

// A manifest remembers what was uploaded from each file, so that unchanged files need not be read.
// It is only a cache: an entry counts if the server still has its run with the same last seq.
type manifest struct {
	// path is empty if the manifest is not stored.
	path string
	// Entries are by the absolute path of a run's primary file.
	Entries map[string]*manifestEntry `json:"entries"`
	// unconfirmed holds the entries whose runs' last seqs are still to be fetched.
	unconfirmed []*manifestEntry
}

type manifestEntry struct {
	Files  []fileVersion `json:"files"`
	Result Result        `json:"result"`
}

// A fileVersion identifies a file's content by its metadata.
type fileVersion struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
	// ModifiedAt is in nanoseconds since the Unix epoch.
	ModifiedAt int64          `json:"modifiedAt"`
	Origin     adapter.Origin `json:"origin"`
}

func getAbsolutePath(path string) string {
	absolute, _ := filepath.Abs(path) // It fails only without a working directory, where no relative path can be read.
	return absolute
}

func (file *sourceFile) getVersion() fileVersion {
	return fileVersion{getAbsolutePath(file.path), file.info.Size(), file.info.ModTime().UnixNano(), file.origin}
}

func (v fileVersion) hasSameContent(other fileVersion) bool {
	return v.Path == other.Path && v.Size == other.Size && v.ModifiedAt == other.ModifiedAt
}

// loadManifest returns the manifest for r's credentials and options.
// It is empty with r.Reimport, and if its file is missing or invalid.
func (r *Uploader) loadManifest() *manifest {
	m := &manifest{Entries: map[string]*manifestEntry{}}
	if r.CacheDirectory == "" {
		return m
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%q", []string{r.Client.Fingerprint(), version.Current, string(r.Format), r.Title}))
	m.path = filepath.Join(r.CacheDirectory, fmt.Sprintf("uploads-%.8x.json", key))
	var stored manifest
	if data, err := os.ReadFile(m.path); err == nil && !r.Reimport && json.Unmarshal(data, &stored, jsonutil.Lenient) == nil {
		maps.Copy(m.Entries, stored.Entries)
		maps.DeleteFunc(m.Entries, func(_ string, entry *manifestEntry) bool { return entry == nil })
	}
	return m
}

// newFileScanner returns a scanner that does not probe the files that m lists unchanged.
func (m *manifest) newFileScanner(format adapter.Format) *fileScanner {
	scanner := &fileScanner{format: format, files: map[string]*sourceFile{}, knownVersions: map[string]fileVersion{}}
	for _, entry := range m.Entries {
		for _, file := range entry.Files {
			scanner.knownVersions[file.Path] = file
		}
	}
	return scanner
}

// findUploaded returns the result of each group that the server already has in full, by its primary file.
// If the server cannot be queried it returns none, and the uploads report the error.
func (m *manifest) findUploaded(ctx context.Context, c *client.Client, groups []fileGroup) map[*sourceFile]Result {
	var primaryFiles []*sourceFile
	var entries []*manifestEntry
	for _, files := range groups {
		entry := m.Entries[getAbsolutePath(files[0].path)]
		if entry != nil && slices.EqualFunc(entry.Files, files, func(v fileVersion, file *sourceFile) bool { return v.hasSameContent(file.getVersion()) }) {
			primaryFiles, entries = append(primaryFiles, files[0]), append(entries, entry)
		}
	}
	results := map[*sourceFile]Result{}
	lastSeqs, _ := fetchLastSeqs(ctx, c, entries)
	for i, lastSeq := range lastSeqs {
		if result := entries[i].Result; lastSeq > 0 && lastSeq == result.Run.LastSeq {
			result.Source, result.EventCount = primaryFiles[i].path, 0
			results[primaryFiles[i]] = result
		}
	}
	return results
}

// addUpload records the result for versions. Sources with invalid lines are omitted, so that their warnings recur.
func (m *manifest) addUpload(versions []fileVersion, result *Result) {
	if m.path != "" && result != nil && result.InvalidLineCount == 0 {
		m.unconfirmed = append(m.unconfirmed, &manifestEntry{versions, *result})
	}
}

// save stores the uploads that were added since the last call.
func (m *manifest) save(ctx context.Context, c *client.Client) error {
	entries := m.unconfirmed
	if m.unconfirmed = nil; len(entries) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pollTimeout)
	defer cancel()
	lastSeqs, err := fetchLastSeqs(ctx, c, entries)
	if err != nil {
		return err
	}
	for i, entry := range entries {
		entry.Result.Run.LastSeq, m.Entries[entry.Files[0].Path] = lastSeqs[i], entry
	}
	data, err := json.Marshal(m, jsonutil.Lenient)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(m.path), 0o700)
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(atomicfile.Host, m.path, bytes.NewReader(data), 0o600)
}

// saveManifest saves m, or warns that it cannot.
func (r *Uploader) saveManifest(ctx context.Context, m *manifest) {
	if err := m.save(ctx, r.Client); err != nil {
		r.emitWarning("the next import will read these files again, since %s was not saved: %v", m.path, err)
	}
}

// fetchLastSeqs returns the last seq of each entry's run, which is 0 if the server does not have the run.
func fetchLastSeqs(ctx context.Context, c *client.Client, entries []*manifestEntry) (lastSeqs []int, err error) {
	for chunk := range slices.Chunk(entries, runsPerQuery) {
		var parameters, selections strings.Builder
		variables := client.Variables{}
		for i, entry := range chunk {
			fmt.Fprintf(&parameters, "$run%d: ID! ", i)
			fmt.Fprintf(&selections, "run%[1]d: run(id: $run%[1]d) { lastSeq } ", i)
			variables[fmt.Sprint("run", i)] = entry.Result.Run.ID
		}
		var runs map[string]Run
		if err := c.Do(ctx, "query LastSeqs("+parameters.String()+") { "+selections.String()+"}", variables, &runs); err != nil {
			return nil, err
		}
		for i := range chunk {
			lastSeqs = append(lastSeqs, runs[fmt.Sprint("run", i)].LastSeq)
		}
	}
	return lastSeqs, nil
}
