package llm

import (
	"io"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// FuzzStream checks that no response body produces a tool call that is invalid in a later request.
func FuzzStream(f *testing.F) {
	f.Add(`data: {"choices":[{"delta":{"content":[{"type":"thinking","thinking":"a"}],"tool_calls":[{"function":{"name":"f","arguments":"{}"}}]}}]}`)
	f.Add(`data: {"choices":[{"delta":{"content":"a","reasoning_details":[{"type":"t","text":"b"}]}}]}` + "\r\n\r\ndata:[DONE]")
	f.Add(`{"output":[{"type":"function_call","name":"f","arguments":"{"}]}`)
	f.Add(`data: {"choices":[{"delta":{"content":"\\\ud83d"}}]}` + "\n\n" + `data: {"choices":[{"delta":{"content":"\ude00"}}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		lines, _ := io.ReadAll(newEventReader(io.NopCloser(strings.NewReader(body))))
		for _, api := range []protocol{chatProtocol{}, &responsesProtocol{streamedItems: map[int64]bool{}}} {
			builder := &replyBuilder{onDelta: func(Delta) {}}
			var surrogates surrogateJoiner
			for line := range strings.Lines(string(lines)) {
				chunk := strings.TrimPrefix(line, "data:")
				joined := surrogates.joinSurrogates([]byte(chunk))
				if gjson.Valid(chunk) && !gjson.ValidBytes(joined) {
					t.Errorf("joinSurrogates(%q) = %q, which is invalid JSON", chunk, joined)
				}
				_ = api.readChunk(gjson.ParseBytes(joined), builder)
			}
			reply, _ := builder.buildReply(Request{})
			for _, call := range reply.Calls {
				if call.ID == "" || call.Name == "" || !gjson.Valid(call.Arguments) || call.Arguments[0] != '{' {
					t.Errorf("call = %+v, expected an ID, a name and a JSON object as arguments", call)
				}
			}
		}
	})
}
