package citation_test

import (
	"slices"
	"testing"

	"squadwatch/server/engine/citation"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

func newToolCall(key, name, input, output string) *fold.Item {
	return &fold.Item{Key: key, Tool: &event.Tool{Name: name, Input: input, Output: output}}
}

var recordedCalls = []*fold.Item{
	newToolCall("read", "read_file", `{"path": "./law/rules.pdf"}`, "[page 1]\none\n[page 2]\ntwo\n"),
	newToolCall("grep", "grep", `{}`, "law/rules.pdf:90: [page 7] seven\n数据 条例.docx:3: [page 3] 三\n"),
	newToolCall("copy", "read_file", `{"path": "law/EU Act (2023).pdf"}`, "[page 1]\none\n"),
	newToolCall("notes", "read_file", `{"path": "notes.md"}`, "text"),
	newToolCall("fetch", "web_fetch", `{"url": "http://a.org/old"}`, "URL: https://a.org/new\nTitle: The Act\n\nsee https://a.org/linked"),
	newToolCall("write", "write_file", `{"path": "report.md"}`, "Wrote"),
}

func TestCheck(t *testing.T) {
	type citationList = []event.Citation
	for answer, expected := range map[string]citationList{
		"[a](law/rules.pdf#page=2) and [b](law/rules.pdf#page=2)": {{Source: "law/rules.pdf", Page: 2, Title: "a", OpenedBy: "read"}},
		"[p. 7](rules.pdf)":                 {{Source: "law/rules.pdf", Page: 7, Title: "p. 7", OpenedBy: "grep"}},
		"[x](law/rules.pdf#page=3)":         {{Source: "law/rules.pdf", Page: 3, Title: "x"}},
		"[x](other/rules.pdf#page=1)":       {{Source: "other/rules.pdf", Page: 1, Title: "x"}},
		"as (`rules.pdf`, page 1) says":     {{Source: "law/rules.pdf", Page: 1, OpenedBy: "read"}},
		"rules.pdf, pp. 1-2":                {{Source: "law/rules.pdf", Page: 1, OpenedBy: "read"}},
		"pages 2–7 of rules.pdf":            {{Source: "law/rules.pdf", Page: 3}},
		"rules.pdf第二页":                      {{Source: "law/rules.pdf", Page: 2, OpenedBy: "read"}},
		"rules.pdf第七至十二页":                   {{Source: "law/rules.pdf", Page: 8}},
		"rules.pdf第一百零五页":                   {{Source: "law/rules.pdf", Page: 105}},
		"(page 9 of rules.pdf)":             {{Source: "law/rules.pdf", Page: 9}},
		"[x](rules.pdf), p. 9":              {{Source: "law/rules.pdf", Page: 9, Title: "x"}},
		"[x](rules.pdf)（第2页）":               {{Source: "law/rules.pdf", Page: 2, Title: "x", OpenedBy: "read"}},
		"[x](rules.pdf)\n\nPage 9 is next":  {{Source: "law/rules.pdf", Title: "x", OpenedBy: "read"}},
		"as my_rules.pdf, p. 1 says":        {{Source: "my_rules.pdf", Page: 1}},
		"根据数据 条例.docx第3页":                   {{Source: "数据 条例.docx", Page: 3, OpenedBy: "grep"}},
		"[条例](数据%20条例.docx#page=3)":         {{Source: "数据 条例.docx", Page: 3, Title: "条例", OpenedBy: "grep"}},
		"[条例](数据 条例.docx#page=3)":           {{Source: "数据 条例.docx", Page: 3, OpenedBy: "grep"}},
		"page 3 of 数据 条例.docx":              {{Source: "数据 条例.docx", Page: 3, OpenedBy: "grep"}},
		"see EU Act (2023).pdf, p. 1":       {{Source: "law/EU Act (2023).pdf", Page: 1, OpenedBy: "copy"}},
		"page 2 of the EU Act (2023).pdf":   {{Source: "law/EU Act (2023).pdf", Page: 2}},
		"[x](EU Act (2023).pdf#page=2)":     {{Source: "law/EU Act (2023).pdf", Page: 2}},
		"[x](law/EU Act (2023).pdf#page=1)": {{Source: "law/EU Act (2023).pdf", Page: 1, OpenedBy: "copy"}},
		"see Invented (2020).pdf, p. 4":     {{Source: "Invented (2020).pdf", Page: 4}},
		"办法（试行）.docx第4页":                    {{Source: "办法（试行）.docx", Page: 4}},
		"[n][1]\n\n[1]: notes.md":           {{Source: "notes.md", Title: "n", OpenedBy: "notes"}},
		"[act](https://A.org/new/#s2)":      {{Source: "https://A.org/new/", Title: "The Act", OpenedBy: "fetch"}},
		"见http://a.org/old的规定。":             {{Source: "http://a.org/old", Title: "The Act", OpenedBy: "fetch"}},
		"| a | https://a.org/linked |":      {{Source: "https://a.org/linked"}},
		"<https://a.org/new_x_y>":           {{Source: "https://a.org/new_x_y"}},
		"[1] https://a.org/a_b_c?x=1&y.":    {{Source: "https://a.org/a_b_c?x=1&y"}},
		"[report](report.md), [top](#top), [mail](mailto:a@b.c), `https://a.org/x`\n```\nhttps://a.org/y\n```": nil,
	} {
		if actual := citation.CheckAnswer(answer, recordedCalls); !slices.Equal(actual, expected) {
			t.Errorf("%q returned %+v, expected %+v", answer, actual, expected)
		}
	}
}

func FuzzCheck(f *testing.F) {
	f.Add("[a](rules.pdf#page=2) https://a.org/new 条例.docx 第3页")
	f.Fuzz(func(t *testing.T, answer string) {
		for _, citation := range citation.CheckAnswer(answer, nil) {
			if citation.Source == "" || citation.OpenedBy != "" {
				t.Errorf("%q returned %+v", answer, citation)
			}
		}
	})
}
