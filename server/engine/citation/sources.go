package citation

import (
	"cmp"
	"encoding/json/v2"
	"path"
	"regexp"
	"slices"
	"strings"

	"squadwatch/server/agent/tools/files"
	"squadwatch/server/agent/tools/web"
	"squadwatch/server/workspace/document"
	"squadwatch/shared/fold"
	"squadwatch/shared/jsonutil"
)

// An openedSource records which calls returned content of one source.
type openedSource struct {
	title string
	// firstCallKey is the key of the first such call. callKeysByPage has that of the first call to return each page.
	firstCallKey   string
	callKeysByPage map[int]string
}

// selectReportedPage returns the first of citedPages that no call returned, or citedPages.firstPage if there is none.
func (o *openedSource) selectReportedPage(citedPages pageRange) int {
	for page := citedPages.firstPage; o != nil && len(o.callKeysByPage) > 0 && page <= citedPages.lastPage; page++ {
		if o.findCallKey(page) == "" {
			return page
		}
	}
	return citedPages.firstPage
}

func (o *openedSource) findCallKey(page int) string {
	if page == 0 || len(o.callKeysByPage) == 0 {
		return o.firstCallKey
	}
	return o.callKeysByPage[page]
}

// A sourceIndex holds the opened sources by workspace path or canonical URL, and the paths that the run wrote.
type sourceIndex struct {
	openedSources map[string]*openedSource
	writtenPaths  map[string]bool
}

func buildSourceIndex(calls []*fold.Item) sourceIndex {
	index := sourceIndex{map[string]*openedSource{}, map[string]bool{}}
	for _, call := range calls {
		var input struct{ Path, URL string }
		_ = json.Unmarshal([]byte(call.Tool.Input), &input, jsonutil.Lenient) // The call succeeded, so its input is valid.
		switch output := call.Tool.Output; call.Tool.Name {
		case "read_file":
			index.recordRead(files.ToRelativePath(input.Path), call.Key, output)
		case "grep":
			for name, text := range files.ParseGrepOutput(output) {
				index.recordRead(name, call.Key, text)
			}
		case "web_fetch":
			page := web.ParseFetchOutput(output)
			for _, address := range []string{input.URL, page.URL} {
				index.recordRead(web.CanonicalizeURL(address), call.Key, page.Text).title = page.Title
			}
		default:
			index.writtenPaths[files.ToRelativePath(input.Path)] = true
		}
	}
	return index
}

func (index sourceIndex) recordRead(source, callKey, text string) *openedSource {
	o := index.openedSources[source]
	if o == nil {
		o = &openedSource{firstCallKey: callKey, callKeysByPage: map[int]string{}}
		index.openedSources[source] = o
	}
	if document.ParsePageMarker(text) == 0 {
		return o
	}
	for line := range strings.Lines(text) {
		if page := document.ParsePageMarker(line); page > 0 && o.callKeysByPage[page] == "" {
			o.callKeysByPage[page] = callKey
		}
	}
	return o
}

// resolveReference returns the path or URL that ref refers to, and its openedSource or nil.
func (index sourceIndex) resolveReference(ref reference) (string, *openedSource) {
	if web.CanonicalizeURL(ref.target) != "" {
		for _, candidate := range web.ListURLCandidates(ref.target) {
			if o := index.openedSources[web.CanonicalizeURL(candidate)]; o != nil {
				return candidate, o
			}
			if !ref.isPlainText {
				break
			}
		}
		return ref.target, nil
	}
	name := files.ToRelativePath(ref.target)
	if o := index.openedSources[name]; o != nil {
		return name, o
	}
	// A citation may omit the directory, and in plain text the start of a file name is not delimited.
	var candidates []string
	for source := range index.openedSources {
		base := path.Base(source)
		if web.CanonicalizeURL(source) == "" && (name == base || ref.isPlainText && (endsWithName(ref.leadingText, base) || endsWithName(ref.leadingText, source))) {
			candidates = append(candidates, source)
		}
	}
	if len(candidates) == 0 {
		return name, nil
	}
	source := slices.MinFunc(candidates, func(a, b string) int {
		return cmp.Or(cmp.Compare(len(path.Base(b)), len(path.Base(a))), cmp.Compare(a, b))
	})
	return source, index.openedSources[source]
}

var trailingPathByteRegexp = regexp.MustCompile(`[\w./-]$`)

func endsWithName(text, name string) bool {
	before, ok := strings.CutSuffix(text, name)
	return ok && !trailingPathByteRegexp.MatchString(before)
}
