package adapter

import "testing"

func TestPrivateWriteArguments(t *testing.T) {
	const privatePathOnly = `{"file_path":"/a/.env"}`
	for _, c := range []struct{ tool, input, streamed, committed string }{
		{"Write", `{"content":"A=b","file_path":"/a/.env"}`, "", privatePathOnly},
		{"Edit", `{"file_path":"/a/.env","new_string":"A=b"}`, "", privatePathOnly},
		{"Write", `{"content":"b","path":"a"}`, `{"content":"b","path":"a"}`, `{"content":"b","path":"a"}`},
		{"TodoWrite", `{"todos":[]}`, `{"todos":[]}`, `{"todos":[]}`},
	} {
		call, streamed := &Call{Name: c.tool}, ""
		for _, character := range c.input {
			call.streamedArguments.WriteRune(character)
			streamed += call.filterArgumentDelta(string(character))
		}
		if committed := concealPrivateWrite(c.tool, c.input); streamed != c.streamed || committed != c.committed {
			t.Errorf("%s %s: streamed %q and committed %q, expected %q and %q", c.tool, c.input, streamed, committed, c.streamed, c.committed)
		}
	}
}
