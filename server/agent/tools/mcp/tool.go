package mcp

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"squadwatch/server/agent/loop"
	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
)

const (
	// maxToolNameBytes is the longest tool name that providers accept.
	maxToolNameBytes = 64
	// maxResultBytes is the limit of one result's text.
	maxResultBytes = 256 << 10
)

func (c *connection) adaptTool(mcpTool *sdk.Tool) (loop.Tool, error) {
	parameters, err := json.Marshal(mcpTool.InputSchema, jsonutil.Lenient)
	if mcpTool.InputSchema == nil {
		parameters = nil
	}
	readOnly := mcpTool.Annotations != nil && mcpTool.Annotations.ReadOnlyHint
	return loop.Tool{
		Name: buildToolName(c.name, mcpTool.Name), Description: mcpTool.Description, Parameters: parameters, Parallel: readOnly,
		Run: func(ctx context.Context, call loop.Call) (loop.ToolResult, error) {
			timeout := cmp.Or(c.Timeout, defaultTimeout)
			callCtx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			params := &sdk.CallToolParams{Name: mcpTool.Name, Arguments: call.Input}
			result, err := c.callTool(callCtx, params)
			if errors.Is(err, sdk.ErrSessionMissing) { // The server restarted and did not execute the call.
				result, err = c.callTool(callCtx, params)
			}
			switch {
			case err == nil:
				return loop.ToolResult{Text: formatResult(result), Failed: result.IsError}, nil
			case ctx.Err() == nil && callCtx.Err() != nil:
				return loop.ToolResult{}, fmt.Errorf("the MCP server %s did not answer within %v; the call may still take effect", c.name, timeout)
			default:
				return loop.ToolResult{}, fmt.Errorf("the MCP server %s failed: %w", c.name, err)
			}
		},
	}, err
}

func (c *connection) callTool(ctx context.Context, params *sdk.CallToolParams) (*sdk.CallToolResult, error) {
	current, err := c.getSession(ctx)
	if err != nil {
		return nil, err
	}
	result, err := current.CallTool(ctx, params)
	if errors.Is(err, sdk.ErrSessionMissing) || errors.Is(err, sdk.ErrConnectionClosed) {
		current.cancel()
	}
	return result, err
}

var invalidNameCharPattern = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// buildToolName returns a name that providers accept. A sanitized or truncated name ends in a checksum of tool, to
// remain unique.
func buildToolName(server, tool string) string {
	name := server + "__" + tool
	if len(name) <= maxToolNameBytes && !invalidNameCharPattern.MatchString(name) {
		return name
	}
	checksum := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(tool)))
	return event.TruncateEnd(invalidNameCharPattern.ReplaceAllString(name, "_"), maxToolNameBytes-len(checksum)) + checksum
}

// formatResult returns result as text, with placeholders for binary content.
func formatResult(result *sdk.CallToolResult) string {
	var parts []string
	for _, content := range result.Content {
		switch content := content.(type) {
		case *sdk.TextContent:
			parts = append(parts, content.Text)
		case *sdk.ImageContent:
			parts = append(parts, formatBinaryPlaceholder(content.MIMEType, content.Data))
		case *sdk.AudioContent:
			parts = append(parts, formatBinaryPlaceholder(content.MIMEType, content.Data))
		case *sdk.ResourceLink:
			parts = append(parts, fmt.Sprintf("Resource %s: %s", content.Name, content.URI))
		case *sdk.EmbeddedResource:
			if resource := content.Resource; resource != nil {
				parts = append(parts, cmp.Or(resource.Text, formatBinaryPlaceholder(resource.MIMEType, resource.Blob)))
			}
		}
	}
	if len(parts) == 0 && result.StructuredContent != nil {
		structured, _ := json.Marshal(result.StructuredContent, jsonutil.Lenient) // It was decoded from JSON, so it can be encoded.
		parts = append(parts, string(structured))
	}
	text := strings.Join(parts, "\n")
	if len(text) > maxResultBytes {
		return fmt.Sprintf("%s\n[cut: the result has %d bytes, and the limit is %d]", event.TruncateEnd(text, maxResultBytes), len(text), maxResultBytes)
	}
	return text
}

func formatBinaryPlaceholder(mediaType string, data []byte) string {
	return fmt.Sprintf("[%d bytes of %s, not shown]", len(data), cmp.Or(mediaType, "data"))
}
