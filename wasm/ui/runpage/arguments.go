package runpage

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/jsonutil"
	"squadwatch/wasm/ui/diff"
)

// toolArguments holds the tool call arguments that are rendered as code or as a diff instead of JSON. The JSON names are
// those of the built-in tools and of the programs that have adapters.
type toolArguments struct {
	Path     string `json:"path"`
	FilePath string `json:"file_path"`
	Content  string `json:"content"`
	Command  string `json:"command"`
	Cmd      string `json:"cmd"`
	textEdit
	Edits []textEdit `json:"edits"`
}

type textEdit struct {
	OldText          string `json:"old_text"`
	NewText          string `json:"new_text"`
	OldString        string `json:"old_string"`
	NewString        string `json:"new_string"`
	OldTextCamelCase string `json:"oldText"`
	NewTextCamelCase string `json:"newText"`
}

func parseArguments(input string) (args toolArguments) {
	_ = json.Unmarshal([]byte(input), &args, jsonutil.Lenient) // Input that does not match is rendered only as JSON.
	return args
}

func (a toolArguments) getPath() string    { return cmp.Or(a.Path, a.FilePath) }
func (a toolArguments) getCommand() string { return cmp.Or(a.Command, a.Cmd) }

// isPrintable reports whether text is non-empty and has no control characters other than line breaks and tabs. Other
// text stays JSON-escaped, so that an approval cannot hide part of it.
func isPrintable(text string) bool {
	return text != "" && !strings.ContainsFunc(strings.ReplaceAll(text, "\r\n", "\n"), func(char rune) bool {
		return char != '\n' && char != '\t' && (unicode.IsControl(char) || unicode.Is(unicode.Bidi_Control, char))
	})
}

// renderToolInput renders input as JSON. A command, an edit or file content is removed from the JSON and rendered after
// it as code or as a diff.
func renderToolInput(input string) []app.UI {
	args := parseArguments(input)
	var parts []app.UI
	var omitted []string
	for _, edit := range append(args.Edits, args.textEdit) {
		oldText, newText := cmp.Or(edit.OldText, edit.OldString, edit.OldTextCamelCase), cmp.Or(edit.NewText, edit.NewString, edit.NewTextCamelCase)
		if oldText != newText {
			parts, omitted = append(parts, diff.CompareTexts(oldText, newText).UI()), append(omitted, oldText, newText)
		}
	}
	if command := args.getCommand(); isPrintable(command) {
		parts, omitted = append(parts, renderCode(command, "bash")), append(omitted, command)
	}
	if args.getPath() != "" && isPrintable(args.Content) {
		parts, omitted = append(parts, renderCode(args.Content, args.getPath())), append(omitted, args.Content)
	}
	if remainingJSON := strings.TrimSpace(omitFields(input, omitted)); remainingJSON != "{}" {
		parts = slices.Insert(parts, 0, renderCode(indentJSON(remainingJSON), "json"))
	}
	return parts
}

// textFieldNames are the arguments that may be shown as a diff or as code.
var textFieldNames = []string{"command", "cmd", "content", "old_text", "new_text", "old_string", "new_string", "oldText", "newText"}

// omitFields returns object without the textFieldNames whose value is in texts.
func omitFields(object string, texts []string) string {
	var fields map[string]jsontext.Value
	if len(texts) == 0 || json.Unmarshal([]byte(object), &fields, jsonutil.Lenient) != nil {
		return object
	}
	maps.DeleteFunc(fields, func(name string, value jsontext.Value) bool {
		var text string
		return slices.Contains(textFieldNames, name) && json.Unmarshal(value, &text, jsonutil.Lenient) == nil && slices.Contains(texts, text)
	})
	encoded, _ := json.Marshal(fields, jsonutil.Lenient) // fields holds only valid JSON values.
	return string(encoded)
}

// maxInlineLength is the maximum length of JSON that is formatted on one line.
const maxInlineLength = 80

// indentJSON formats text if it is valid JSON, and otherwise only trims it.
func indentJSON(text string) string {
	text, indent := strings.TrimSpace(text), "  "
	if len(text) <= maxInlineLength {
		indent = ""
	}
	formatted := jsontext.Value(text)
	if formatted.Indent(jsontext.WithIndent(indent)) != nil {
		return text
	}
	if indent == "" {
		return strings.ReplaceAll(formatted.String(), "\n", " ")
	}
	return formatted.String()
}
