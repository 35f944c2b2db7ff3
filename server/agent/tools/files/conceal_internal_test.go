package files

import (
	"testing"

	"squadwatch/server/workspace"
)

func TestConcealWriteInAnyArgumentOrder(t *testing.T) {
	tools := fileTools{directory: workspace.Directory(t.TempDir())}
	for arguments, expected := range map[string]string{
		`{"content":"A=b`:                  `{}`,
		`{"content":"A=b","path":".env"}`:  `{"path":".env"}`,
		`{"path":".env","content":"A=b`:    `{"path":".env"}`,
		`{"content":"A=b","path":"a.txt"}`: "",
	} {
		if actual := tools.concealWrite(arguments); actual != expected {
			t.Errorf("concealWrite(%q) = %q, expected %q", arguments, actual, expected)
		}
	}
}
