// Package citation checks an answer's citations against the tool calls that opened their sources. It verifies that a
// source was read, not that it supports the claim.
package citation

import (
	"cmp"

	"squadwatch/server/agent/tools/web"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// ToolNames names the tools whose calls Check needs.
var ToolNames = []string{"read_file", "grep", "web_fetch", "write_file", "edit_file"}

const maxCitations = 500

// CheckAnswer returns the distinct citations of answer, in order. calls are the run's successful calls of Tools, with
// untruncated input and output.
//
// A cited page or range counts as opened only if calls returned every page of it. A link to a file that the run wrote
// and never read is not a citation.
func CheckAnswer(answer string, calls []*fold.Item) []event.Citation {
	index := buildSourceIndex(calls)
	var citations []event.Citation
	emittedKeys := map[citationKey]bool{}
	for _, ref := range extractReferences(answer) {
		source, opened := index.resolveReference(ref)
		page := opened.selectReportedPage(ref.pages)
		key := citationKey{cmp.Or(web.CanonicalizeURL(source), source), page}
		if emittedKeys[key] || opened == nil && index.writtenPaths[source] || len(source) > event.MaxLineBytes {
			continue
		}
		emittedKeys[key] = true
		citation := event.Citation{Source: source, Page: page, Title: ref.label}
		if opened != nil {
			citation.OpenedBy = opened.findCallKey(page)
			citation.Title = cmp.Or(opened.title, ref.label)
		}
		citation.Title = event.TruncateEnd(citation.Title, event.MaxLineBytes)
		if citations = append(citations, citation); len(citations) == maxCitations {
			break
		}
	}
	return citations
}

type citationKey struct {
	source string
	page   int
}
