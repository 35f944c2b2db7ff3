package export

import (
	"strings"
	"testing"
)

func TestSanitizeMarkdownPreservesFormattingAndEscapesActiveContent(t *testing.T) {
	for text, expected := range map[string]string{
		"# Title\n\n*a* < b, [x](https://a.example/?a&b) <https://b.example>": "# Title\n\n*a* < b, [x](https://a.example/?a&b) <https://b.example>",
		"`<b>` and\n```html\n<script>1</script>\n```":                         "`<b>` and\n```html\n<script>1</script>\n```",
		"<script>alert(1)</script>":                                           "&lt;script>alert(1)&lt;/script>",
		"![a](https://a.example/a.png)":                                       "&#33;[a](https://a.example/a.png)",
		"[a](javascript:alert(1))":                                            "[a&#93;(javascript:alert(1))",
		"```\nleft open":                                                      "``````markdown\n```\nleft open\n``````",
		"[a](<law/EU Act.pdf#page=2>)":                                        "[a](<law/EU Act.pdf#page=2>)",
		"\x1b[2J":                                                             "␛[2J",
	} {
		if actual := strings.TrimSpace(sanitizeMarkdown(text)); actual != expected {
			t.Errorf("prose(%q) = %q, expected %q", text, actual, expected)
		}
	}
}

func FuzzFormattersProduceSafeMarkdown(f *testing.F) {
	for _, seed := range []string{"<img src=x>", "``a`<b>`", "[a]: javascript:1", "``\r`\n<b>", "![a][b]", "<javascript:1>", "](<img src=x>)", "~~~"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, markdown := range []string{sanitizeMarkdown(text), formatCodeBlock(text, ""), "# " + escapeInline(text) + "\n\n", "1. " + formatSource(text) + "\n\n"} {
			if !isSafeMarkdown(markdown) {
				t.Fatalf("text %q produced unsafe Markdown %q", text, markdown)
			}
		}
	})
}
