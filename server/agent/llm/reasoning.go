package llm

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"

	"github.com/tidwall/gjson"

	"squadwatch/shared/jsonutil"
)

// reasoningFields accumulates the fields in which Chat Completions providers send thinking.
type reasoningFields struct {
	usesContent        bool
	content, reasoning strings.Builder
	details            []*reasoningDetail
}

// A reasoningDetail is one entry of reasoning_details, joined from its fragments.
type reasoningDetail struct {
	kind, index string
	fields      map[string]jsontext.Value
	// texts holds the fields whose fragments are concatenated.
	texts map[string]*strings.Builder
}

// readDelta accumulates the thinking in delta and returns it once, even if several fields duplicate it.
func (r *reasoningFields) readDelta(delta gjson.Result) string {
	content, reasoning := delta.Get("reasoning_content"), delta.Get("reasoning").Str
	r.usesContent = r.usesContent || content.Type == gjson.String
	r.content.WriteString(content.Str)
	r.reasoning.WriteString(reasoning)
	var detailText strings.Builder
	for _, fragment := range delta.Get("reasoning_details").Array() {
		r.mergeFragment(fragment)
		if fragment.Get("type").Str != "reasoning.encrypted" {
			detailText.WriteString(findFirstString(fragment, "text", "summary"))
		}
	}
	return cmp.Or(content.Str, reasoning, detailText.String())
}

func (r *reasoningFields) mergeFragment(fragment gjson.Result) {
	if !fragment.IsObject() {
		return
	}
	detail := r.findOrAddDetail(fragment)
	for name, value := range fragment.Map() {
		switch {
		case value.Type == gjson.String && (name == "text" || name == "summary"):
			if detail.texts[name] == nil {
				detail.texts[name] = &strings.Builder{}
			}
			detail.texts[name].WriteString(value.Str)
		case value.String() != "" || detail.fields[name] == nil:
			detail.fields[name] = jsontext.Value(value.Raw)
		}
	}
}

// findOrAddDetail returns the entry that fragment continues, or a new one. Encrypted blocks are never fragmented.
func (r *reasoningFields) findOrAddDetail(fragment gjson.Result) *reasoningDetail {
	kind, index := fragment.Get("type").Str, fragment.Get("index").String()
	if fragment.Get("data").Str == "" {
		for _, detail := range r.details {
			if detail.kind == kind && detail.index == index {
				return detail
			}
		}
	}
	detail := &reasoningDetail{kind: kind, index: index, fields: map[string]jsontext.Value{}, texts: map[string]*strings.Builder{}}
	r.details = append(r.details, detail)
	return detail
}

// copyToProviderData stores the accumulated fields in data, for later requests.
func (r *reasoningFields) copyToProviderData(data *providerData) {
	if r.usesContent {
		data.ReasoningContent = new(r.content.String())
	}
	data.Reasoning = r.reasoning.String()
	for _, detail := range r.details {
		// Strings, and JSON that has been parsed, always marshal.
		for name, text := range detail.texts {
			detail.fields[name], _ = json.Marshal(text.String(), jsonutil.Lenient)
		}
		joined, _ := json.Marshal(detail.fields, jsonutil.Lenient)
		data.ReasoningDetails = append(data.ReasoningDetails, joined)
	}
}
