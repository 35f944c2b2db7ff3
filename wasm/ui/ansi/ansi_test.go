package ansi

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"squadwatch/wasm/ui/prerender"
)

func TestRenderHTML(t *testing.T) {
	for text, expected := range map[string]string{
		"<b>plain</b>\n":                     "&lt;b&gt;plain&lt;/b&gt;\n",
		"\x1b[1;31mFAIL\x1b[0m x":            `<span class="fg1 bold">FAIL</span> x`,
		"\x1b[38;5;46ma\x1b[38;2;0;0;250mb":  `<span class="fg2">a</span><span class="fg4">b</span>`,
		"\x1b[92ma\x1b[39mb":                 `<span class="fg2">a</span>b`,
		"10%\r55%\r100%\r\nnext\r\n":         "100%\nnext\n",
		"downloading\r\x1b[Kok":              "ok",
		"a 1\nb 1\n\x1b[2A\x1b[2Ka 2\nb 2\n": "a 2\nb 2\n",
		"ab\bc\a":                            "ac",
		"\x1b]0;title\a\x1b[?25l字\x1b[3":     "字",
	} {
		if actual := renderHTML(textStyle{}, text); actual != expected {
			t.Errorf("%q became %q, expected %q", text, actual, expected)
		}
	}
}

func TestPagesKeepColourAndMark(t *testing.T) {
	text := "\x1b[32m" + strings.Repeat("line\n", 5000) + "read\nunread\n"
	rendered, err := prerender.RenderHTML(&View{Text: text, MaxPages: 2, Mark: strings.Index(text, "read") + 2, MarkLabel: "here"})
	if err != nil {
		t.Fatal(err)
	}
	expected := `<span class="fg2">read</span>` + "\n" + `<div class="ansi-marker" role="separator" aria-label="here"></div><span class="fg2">unread</span>`
	if !strings.Contains(rendered, expected) || strings.Count(rendered, "line") > 2*PageSize/len("line\n") {
		t.Errorf("%d lines, ending %q", strings.Count(rendered, "line"), rendered[len(rendered)-200:])
	}
}

func TestPagesDoNotDependOnArrival(t *testing.T) {
	text := strings.Repeat("\x1b[31mred\n", 2000) + strings.Repeat("字", 30_000) + "\nend"
	live, reloaded := new(View), &View{Text: text}
	for end := 0; end < len(text); end += 999 {
		live.Text = text[:end]
		live.paginate()
	}
	live.Text = text
	live.paginate()
	if reloaded.paginate(); !slices.Equal(live.pageStarts, reloaded.pageStarts) {
		t.Errorf("live %v, reloaded %v", live.pageStarts, reloaded.pageStarts)
	}
}

func FuzzDrawsOnlySpans(f *testing.F) {
	f.Add("\x1b[38;5;200m<a>\r\x1b[9G\x1b[A\x1b]8;;x\x1b\\\x1b[48;2m")
	allowedTags := regexp.MustCompile(`<span class="[a-z0-9 ]+">|</span>`)
	f.Fuzz(func(t *testing.T, text string) {
		if rest := allowedTags.ReplaceAllString(renderHTML(textStyle{}, text), ""); strings.ContainsAny(rest, "<\x1b\r") {
			t.Errorf("%q became %q", text, rest)
		}
	})
}
