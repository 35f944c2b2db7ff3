package event_test

import (
	"encoding/json/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
)

func TestValidateNamesTheField(t *testing.T) {
	for line, expected := range map[string]string{
		`{}`: "exactly one kind",
		`{"at":"1601-01-01T00:00:00Z","answer":{}}`:                                                 "at is 1601-01-01T00:00:00Z; it must be between 2000-01-01 and 24 hours",
		`{"at":"2570-01-01T00:00:00Z","answer":{}}`:                                                 "at is 2570",
		`{"at":"9999-12-31T23:59:59Z","answer":{}}`:                                                 "at is 9999",
		`{"phase":{"name":"x","role":"a"},"answer":{"text":""}}`:                                    "exactly one kind",
		`{"detail":{"category":"LOG","stepId":"s","itemId":"i"}}`:                                   "detail.role must not be empty",
		`{"detail":{"category":"log","role":"a","stepId":"s","itemId":"i"}}`:                        "detail.category is \"log\"",
		`{"detail":{"category":"LOG","role":"a","stepId":"s\u0000","itemId":"i"}}`:                  "detail.stepId must be UTF-8 without control",
		`{"key":"` + strings.Repeat("k", 513) + `","phase":{"name":"x","role":"a"}}`:                "key is 513 bytes long",
		`{"usage":{"role":"a","callId":"1","inputTokens":-1}}`:                                      "usage.inputTokens",
		`{"detail":{"category":"LOG","role":"a","stepId":"s","itemId":"i","tool":{"status":"OK"}}}`: "detail.tool.status",
	} {
		var e event.Event
		if err := json.Unmarshal([]byte(line), &e, jsonutil.Lenient); err != nil {
			t.Fatal(err)
		}
		if err := e.Validate(); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.80s: got %v, expected %q", line, err, expected)
		}
	}
}

func FuzzItemKeysDiffer(f *testing.F) {
	f.Add("a/b", "c", "a", "b/c")
	f.Add("a%2F", "b", "a/", "b")
	f.Fuzz(func(t *testing.T, member1, step1, member2, step2 string) {
		same := event.BuildItemKey(member1, step1, event.Log, "i") == event.BuildItemKey(member2, step2, event.Log, "i")
		if same != (member1 == member2 && step1 == step2) {
			t.Errorf("keys equal: %v", same)
		}
	})
}

func FuzzHeadAndTailCutBetweenCharacters(f *testing.F) {
	f.Add("抹茶🍵", uint8(4))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		text = strings.ToValidUTF8(text, "?")
		for _, part := range []string{event.TruncateEnd(text, int(size)), event.TruncateStart(text, int(size))} {
			if !utf8.ValidString(part) || len(part) > int(size) || len(part) < min(len(text), int(size)-3) {
				t.Errorf("%q cut to %d gives %q", text, size, part)
			}
		}
	})
}
