package safetext

import (
	"encoding/json/v2"
	"strings"
	"testing"

	"squadwatch/shared/jsonutil"
)

func FuzzOutputHasNoControlCharacters(f *testing.F) {
	f.Add("plain 汉字 🙂\n\ttext")
	f.Add("\x1b[2J\x1b]0;title\a\r\b\x7f\u009b31m\x9b\u202e\u061c")
	f.Fuzz(func(t *testing.T, text string) {
		var line strings.Builder
		PrintJSON(&line, text)
		for _, printed := range []string{Sanitize(text), SanitizeLine(text), line.String()} {
			if strings.ContainsFunc(printed, func(r rune) bool { return r != '\n' && r != '\t' && isControl(r) }) {
				t.Errorf("%q is printed as %q", text, printed)
			}
		}
		var decoded string
		if err := json.Unmarshal([]byte(line.String()), &decoded, jsonutil.Lenient); err != nil || decoded != string([]rune(text)) {
			t.Errorf("JSON round trip of %q returned %q, error %v", text, decoded, err)
		}
	})
}
