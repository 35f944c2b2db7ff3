package runpage

import (
	"slices"
	"strings"
	"testing"

	"github.com/maxence-charriere/go-app/v10/pkg/app"
)

func TestOnlyArgumentsRenderedElsewhereAreOmitted(t *testing.T) {
	for _, testCase := range []struct{ input, expected string }{
		{`{"path":"x","content":"x","mode":"x"}`, `{ "mode": "x", "path": "x" }`},
		{`{"old_text":"x","old_string":"<other>"}`, `{ "old_string": "<other>" }`},
		{`{"content":"x", … cut`, `{"content":"x", … cut`},
	} {
		if actual := indentJSON(omitFields(testCase.input, []string{"x"})); actual != testCase.expected {
			t.Errorf("omitFields(%s) = %s, expected %s", testCase.input, actual, testCase.expected)
		}
	}
}

func TestCommandIsRenderedAsCodeOnlyIfPrintable(t *testing.T) {
	for input, expected := range map[string][]string{
		`{}`:                                nil,
		`{"command":"a\nb"}`:                {"a\nb"},
		`{"command":"ls","network":true}`:   {"network", "ls"},
		`{"command":"rm x\rls  "}`:          {`rm x\rls`},
		`{"cmd":"rm x\u001b[2K"}`:           {`rm x\u001b[2K`},
		`{"command":"ls \u202e x mr"}`:      {`ls \u202e x mr`},
		`{"command":["sh","-c","ls"]}`:      {"-c"},
		`{"command":"ls","Command":"rm x"}`: {"ls", "rm x"},
	} {
		parts := renderToolInput(input)
		if !slices.EqualFunc(parts, expected, func(part app.UI, text string) bool { return strings.Contains(app.HTMLString(part), text) }) {
			t.Errorf("renderToolInput(%s) = %s, expected parts containing %q", input, app.HTMLString(app.Div().Body(parts...)), expected)
		}
	}
}
