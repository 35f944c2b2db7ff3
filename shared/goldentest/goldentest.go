// Package goldentest checks stored JSON formats against golden files.
package goldentest

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"os"
	"testing"
)

// CheckRoundTrip decodes each line of the file at path into a T, and requires encoding to give the
// same JSON value back. It fails if a member has been renamed or removed, or is omitted differently.
// Released data has these lines' formats: append lines to a golden file, and never edit one.
func CheckRoundTrip[T any](t *testing.T, path string) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil || len(content) == 0 {
		t.Fatalf("golden file %s is empty or unreadable: %v", path, err)
	}
	for line := range bytes.Lines(content) {
		var value T
		if err := json.Unmarshal(line, &value, json.RejectUnknownMembers(true)); err != nil {
			t.Fatalf("%s: decode %s: %v", path, line, err)
		}
		encoded, err := json.Marshal(value)
		if err != nil {
			t.Fatalf("%s: encode %s: %v", path, line, err)
		}
		if actual, expected := canonicalize(t, encoded), canonicalize(t, line); actual != expected {
			t.Errorf("%s:\n  actual %s\nexpected %s", path, actual, expected)
		}
	}
}

func canonicalize(t *testing.T, encoded []byte) string {
	t.Helper()
	value := jsontext.Value(encoded).Clone()
	if err := value.Canonicalize(); err != nil {
		t.Fatal(err)
	}
	return string(value)
}
