package loop_test

import (
	"context"
	"strings"
	"testing"

	"squadwatch/server/agent/loop"
)

func TestNewToolGeneratesSchemaAndDecodesArguments(t *testing.T) {
	type arguments struct {
		Path  string `json:"path" jsonschema:"File path."`
		Mode  string `json:"mode,omitzero"`
		Limit *int   `json:"limit,omitzero"`
	}
	tool := loop.NewTool(loop.Tool{Name: "read"}, func(_ context.Context, _ loop.Call, input arguments) (loop.ToolResult, error) {
		return loop.ToolResult{Text: input.Path}, nil
	}, loop.WithEnum("mode", "text", "hex"))

	const expected = `{"type":"object","properties":{"path":{"type":"string","description":"File path."},"mode":{"type":"string","enum":["text","hex"]},"limit":{"type":"integer"}},"required":["path"]}`
	if string(tool.Parameters) != expected {
		t.Errorf("Parameters = %s, expected %s", tool.Parameters, expected)
	}
	if result, err := tool.Run(t.Context(), loop.Call{Input: []byte(`{"path":"a"}`)}); err != nil || result.Text != "a" {
		t.Errorf("Run = %q, %v, expected text a", result.Text, err)
	}
	for input, message := range map[string]string{`{"limit":"x"}`: "argument limit", `[]`: "JSON object"} {
		if _, err := tool.Run(t.Context(), loop.Call{Input: []byte(input)}); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("Run(%s) error = %v, expected %q", input, err, message)
		}
	}
}
