// Package jsonutil holds the encoding/json/v2 options that the server, the command line and the app share.
package jsonutil

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
)

// Lenient is the option set for text that models and other programs wrote. Invalid UTF-8 becomes
// U+FFFD, the last duplicate name wins, and names match in any letter case. When encoding, map keys
// are sorted, and a nil slice or map is null, which the runner protocol distinguishes from empty.
var Lenient = json.JoinOptions(
	jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.MatchCaseInsensitiveNames(true),
	json.Deterministic(true), json.FormatNilSliceAsNull(true), json.FormatNilMapAsNull(true),
)

// WriteLine writes value to w as one line of JSON, in a single Write call.
func WriteLine[T any](w io.Writer, value T) error {
	line, err := json.Marshal(value, Lenient)
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}
