package markdown

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func renderDocument(d *document, text string, finished bool) string {
	frozen, last := d.updateText(text, finished)
	var blocks []string
	for _, p := range frozen {
		blocks = append(blocks, p.blocks...)
	}
	return strings.Join(append(blocks, last.blocks...), "")
}

func TestTextStaysText(t *testing.T) {
	for text, expected := range map[string]string{
		"Vec<T> and <script>x</script>":       "<p>Vec&lt;T&gt; and &lt;script&gt;x&lt;/script&gt;</p>",
		"<div>\nkept\n</div>":                 "kept",
		"![chart](https://example.com/c.png)": `<a href="https://example.com/c.png" target="_blank" rel="noopener noreferrer">chart</a>`,
		"[go](javascript:alert(1))":           `<span class="md-ref" title="javascript:alert(1)">go</span>`,
		"[go](//example.com)":                 `<span class="md-ref"`,
		`[q](https://example.com/"onclick=)`:  `href="https://example.com/&#34;onclick="`,
		"```\"><b>\n<i>\n```":                 `<code data-language="&#34;&gt;&lt;b&gt;">&lt;i&gt;`,
		"| a |\n|--:|\n| 1 |":                 `<td align="right">1</td>`,
		"这是**「重点」**内容":                        "<strong>「重点」</strong>",
		"**结论：**合规":                           "<strong>结论：</strong>",
		"call read_file or write_file":        "<p>call read_file or write_file</p>",
	} {
		if actual := renderDocument(new(document), text, true); !strings.Contains(actual, expected) {
			t.Errorf("%q became %s, expected %s in it", text, actual, expected)
		}
	}
}

func repeatFormat(format string, times int) string {
	var text strings.Builder
	for i := range times {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

const sampleSection = "Title %d\n=====\n\nSome *text*, a [link][ref].\n\n- one\n\n- two\n  ```go\n  x := 1\n\n  ```\n\n" +
	"> 引用\n\nIntro\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```\n# code\n\nmore\n```\n\n    indented\n\n"

func TestPartsRenderLikeOneDocument(t *testing.T) {
	text := repeatFormat(sampleSection, 100) + "[ref]: https://example.com\n"
	fullPart, _ := renderPart(text, nil)
	if renderDocument(new(document), text, true) != strings.Join(fullPart.blocks, "") {
		t.Error("a text in parts differs from the text parsed whole")
	}
}

func TestIncrementalRenderEqualsFullRenderWithBoundedParsing(t *testing.T) {
	for name, c := range map[string]struct {
		text, element string
		count         int
	}{
		"sections":  {repeatFormat(sampleSection, 200), "<h1>", 200},
		"paragraph": {repeatFormat("word%d ", 8000), "word", 8000},
		"no spaces": {repeatFormat("字%d", 8000), "字", 8000},
		"list":      {repeatFormat("1. item %d\n", 4000), "<li>", 4000},
		"table":     {"| a |\n|---|\n" + repeatFormat("| row %d |\n", 4000), "<td>", 4000},
		"code":      {"```go\n" + repeatFormat("*a* %d\n\n", 5000), "*a*", 5000},
	} {
		live := new(document)
		for end := range len(c.text) / 1500 {
			if _, last := live.updateText(c.text[:end*1500], false); len(last.source) > maxBlockBytes+maxContinuationBytes {
				t.Fatalf("%s: a delta parses %d bytes", name, len(last.source))
			}
		}
		actual := renderDocument(live, c.text, true)
		if actual != renderDocument(new(document), c.text, true) {
			t.Errorf("%s: the grown text differs from the reloaded one", name)
		}
		if count := strings.Count(actual, c.element); count != c.count {
			t.Errorf("%s: %d of %q, expected %d", name, count, c.element, c.count)
		}
	}
}

func TestReplacedTextResetsDocument(t *testing.T) {
	d := new(document)
	d.updateText(repeatFormat(sampleSection, 50), false)
	if actual := renderDocument(d, "new", false); actual != "<p>new</p>" {
		t.Errorf("got %s", actual)
	}
}

func FuzzOutputHasOnlyAllowedTags(f *testing.F) {
	f.Add(sampleSection, 1)
	f.Add("<img src=x onerror=y> ![](//h/x) <https://a.b/\"> ", 900)
	allowedTags := regexp.MustCompile(`</?(p|h[1-6]|ul|ol|li|blockquote|pre|code|em|strong|del|br|hr|a|span|div|table|thead|tbody|tr|th|td)( (class|href|target|rel|title|start|align|tabindex|data-language)="[^"<>]*")*>`)
	f.Fuzz(func(t *testing.T, text string, times int) {
		text = strings.Repeat(text, max(1, min(times, 40_000/(len(text)+1))))
		if rest := allowedTags.ReplaceAllString(renderDocument(new(document), text, true), ""); strings.Contains(rest, "<") {
			t.Errorf("markup got through: %s", rest)
		}
	})
}

func TestPlain(t *testing.T) {
	if actual := ToPlainText("# Verdict\n\n**Not** [yet](a.csv): `Vec<T>`\n\n| a | b |\n|---|---|\n| 1 | 2 |"); actual != "Verdict · Not yet: Vec<T> a, b · 1, 2" {
		t.Errorf("got %q", actual)
	}
}
