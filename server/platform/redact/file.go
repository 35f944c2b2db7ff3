package redact

import (
	"fmt"
	"slices"
	"strings"
)

var instructionFiles = []string{
	"agents.md", "agent.md", "agents.override.md", "claude.md", "claude.local.md", "gemini.md",
	"copilot-instructions.md", ".cursorrules", ".windsurfrules", ".clinerules",
}

// IsPrivateFile reports whether path names an agent instruction file or an environment file. Reading such a file records
// only its path and size.
func IsPrivateFile(path string) bool {
	name := strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:])
	return strings.HasPrefix(name, ".env") || slices.Contains(instructionFiles, name)
}

// FormatPrivateFilePlaceholder returns the placeholder that is recorded instead of the size bytes of the private file at path.
func FormatPrivateFilePlaceholder(path string, size int) string {
	return fmt.Sprintf("%s (%d bytes; its text is not recorded)", path, size)
}

// FilterToolOutput returns the text to record for a tool's complete output. If the call read the private file at
// privatePath, that is a placeholder, even if the call failed. If privatePath is "", it is output masked by a SearchOutputFilter.
func FilterToolOutput(privatePath, output string) string {
	if privatePath != "" {
		return FormatPrivateFilePlaceholder(privatePath, len(output))
	}
	return new(SearchOutputFilter).MaskChunk(output)
}

// FilterToolStream is FilterToolOutput for streaming output. The returned function passes each masked, non-empty chunk
// to emit, or discards all chunks if privatePath is not "".
func FilterToolStream(privatePath string, emit func(chunk string)) func(chunk string) {
	if privatePath != "" {
		return func(string) {}
	}
	var listing SearchOutputFilter
	return func(chunk string) {
		if chunk = listing.MaskChunk(chunk); chunk != "" {
			emit(chunk)
		}
	}
}
