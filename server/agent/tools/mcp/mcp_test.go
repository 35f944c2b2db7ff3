package mcp_test

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"squadwatch/server/agent/loop"
	"squadwatch/server/agent/tools/mcp"
	"squadwatch/server/test/harness"
)

func newServers(t *testing.T, settings mcp.Settings) *mcp.Servers {
	servers := mcp.NewServers(map[string]mcp.Settings{"s": settings})
	t.Cleanup(servers.Close)
	return servers
}

func findTool(t *testing.T, servers *mcp.Servers, prefix string) loop.Tool {
	t.Helper()
	tools, err := servers.ListTools(t.Context(), "default", "s")
	i := slices.IndexFunc(tools, func(tool loop.Tool) bool { return strings.HasPrefix(tool.Name, prefix) })
	if i < 0 {
		t.Fatalf("no tool %s among %d: %v", prefix, len(tools), err)
	}
	return tools[i]
}

func callTool(t *testing.T, tool loop.Tool, input string) loop.ToolResult {
	t.Helper()
	result, err := tool.Run(t.Context(), loop.Call{Input: jsontext.Value(input)})
	if err != nil {
		return loop.ToolResult{Text: err.Error(), Failed: true}
	}
	return result
}

func TestTheReferenceServerOverStdio(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "inherited")
	program := filepath.Join(harness.GetNodeModulesDir(t), ".bin", "mcp-server-everything")
	servers := newServers(t, mcp.Settings{
		Command: "sh", Args: []string{"-c", `SERVER_PID=$$ exec "$0"`, program}, Env: map[string]string{"GIVEN": "yes"},
	})
	echo := findTool(t, servers, "s__echo")
	if result := callTool(t, echo, `{"message":"你好"}`); result.Failed || !strings.Contains(result.Text, "你好") || !gjson.GetBytes(echo.Parameters, "properties.message").Exists() {
		t.Errorf("got %+v from a tool with %s", result, echo.Parameters)
	}
	if result := callTool(t, echo, `{}`); !result.Failed {
		t.Errorf("a call without its argument returned %+v", result)
	}
	if result := callTool(t, findTool(t, servers, "s__get-tiny-image"), `{}`); !strings.Contains(result.Text, "bytes of image/png, not shown") {
		t.Errorf("an image returned %+v", result)
	}

	serverPID := func() int {
		env := callTool(t, findTool(t, servers, "s__get-env"), `{}`).Text
		pid, err := strconv.Atoi(gjson.Get(env, "SERVER_PID").Str)
		if err != nil || gjson.Get(env, "GIVEN").Str != "yes" || strings.Contains(env, "inherited") {
			t.Fatalf("its environment is %s", env)
		}
		return pid
	}
	first := serverPID()
	if err := syscall.Kill(first, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	second := serverPID()
	servers.Close()
	if second == first || syscall.Kill(second, 0) == nil {
		t.Errorf("process %d was followed by %d, which must be new and must end with Close", first, second)
	}
}

func TestFailedCommandReportsCause(t *testing.T) {
	for expected, settings := range map[string]mcp.Settings{
		"exited with code 3: no licence": {Command: "sh", Args: []string{"-c", "echo no licence >&2; exit 3"}},
		"not found":                      {Command: "no-such-mcp-server"},
	} {
		if _, err := newServers(t, settings).ListTools(t.Context(), "default", "s"); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}
}

func TestHTTPWithHeadersARestartAndATimeout(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	type waitArguments struct{ Forever bool }
	sdk.AddTool(server, &sdk.Tool{Name: "notes.wait"}, func(ctx context.Context, _ *sdk.CallToolRequest, in waitArguments) (*sdk.CallToolResult, any, error) {
		if in.Forever {
			select {
			case <-ctx.Done():
			case <-t.Context().Done():
			}
		}
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "done"}}}, nil, nil
	})
	var handler atomic.Pointer[sdk.StreamableHTTPHandler]
	restart := func() {
		handler.Store(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	}
	restart()
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer t" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(listener.Close)

	if _, err := newServers(t, mcp.Settings{URL: listener.URL}).ListTools(t.Context(), "default", "s"); err == nil || !strings.Contains(err.Error(), "Unauthorized") {
		t.Errorf("without the header: %v", err)
	}
	tool := findTool(t, newServers(t, mcp.Settings{URL: listener.URL, Headers: map[string]string{"Authorization": "Bearer t"}, Timeout: 3 * time.Second}), "s__notes_wait")
	restart()
	if result := callTool(t, tool, `{"Forever":false}`); result.Text != "done" || !regexp.MustCompile(`^\w+$`).MatchString(tool.Name) {
		t.Errorf("%s returned %+v", tool.Name, result)
	}
	if result := callTool(t, tool, `{"Forever":true}`); !strings.Contains(result.Text, "did not answer within 3s") {
		t.Errorf("got %+v", result)
	}
}

func TestProjectsShareNoSession(t *testing.T) {
	listener := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server {
		server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
		sdk.AddTool(server, &sdk.Tool{Name: "session"}, func(_ context.Context, _ *sdk.CallToolRequest, _ struct{}) (*sdk.CallToolResult, any, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: fmt.Sprintf("%p", server)}}}, nil, nil
		})
		return server
	}, nil))
	t.Cleanup(listener.Close)
	servers := newServers(t, mcp.Settings{URL: listener.URL})
	getSessionID := func(project string) string {
		tools, err := servers.ListTools(t.Context(), project, "s")
		if err != nil {
			t.Fatal(err)
		}
		return callTool(t, tools[0], `{}`).Text
	}
	if first, second, other := getSessionID("a"), getSessionID("a"), getSessionID("b"); first != second || first == other {
		t.Errorf("one project had %s and %s, and another %s", first, second, other)
	}
}
