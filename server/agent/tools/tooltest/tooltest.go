// Package tooltest calls tools as the agent loop does, for tests.
package tooltest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"squadwatch/server/agent/loop"
	"squadwatch/server/workspace"
)

// A Fixture is a set of tools and a temporary workspace.
type Fixture struct {
	*testing.T
	Dir   string
	Tools []loop.Tool
}

// New returns a Fixture without tools whose workspace holds contents, by path.
func New(t *testing.T, contents map[string]string) *Fixture {
	f := &Fixture{T: t, Dir: filepath.Join(t.TempDir(), "work")}
	f.RequireNoError(os.Mkdir(f.Dir, 0o755))
	for name, content := range contents {
		f.RequireNoError(workspace.Directory(f.Dir).WriteFile(name, []byte(content)))
	}
	return f
}

// RequireNoError fails the test if err is not nil.
func (f *Fixture) RequireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// TryTool calls the tool name with the JSON object input.
func (f *Fixture) TryTool(name, input string) (loop.ToolResult, error) {
	for _, tool := range f.Tools {
		if tool.Name == name {
			return tool.Run(f.Context(), loop.Call{Input: []byte(input)})
		}
	}
	return loop.ToolResult{}, fmt.Errorf("tool %q not found", name)
}

// CallTool is TryTool, but fails the test on error.
func (f *Fixture) CallTool(name, input string) loop.ToolResult {
	f.Helper()
	result, err := f.TryTool(name, input)
	f.RequireNoError(err)
	return result
}

// AssertText checks that the call's result has the text expected.
func (f *Fixture) AssertText(name, input, expected string) {
	f.Helper()
	if actual := f.CallTool(name, input).Text; actual != expected {
		f.Errorf("%s %s returned %q, expected %q", name, input, actual, expected)
	}
}

// AssertError checks that the call fails with an error that contains expected and no host path.
func (f *Fixture) AssertError(name, input, expected string) {
	f.Helper()
	if _, err := f.TryTool(name, input); err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), filepath.Dir(f.Dir)) {
		f.Errorf("%s %s returned error %v, expected %q", name, input, err, expected)
	}
}
