package adapter

import (
	"encoding/json/v2"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"squadwatch/server/platform/redact"
	"squadwatch/shared/jsonutil"
)

// formatRedactor detects the well-known key formats for a redact.Holdback. The server redacts each delta on arrival,
// so without a holdback it would store the start of a split key, or mask a truncated ordinary word.
var formatRedactor = redact.New()

// privateRead returns the path of the instruction or environment file that a
// call reads, by a file tool or through a shell, or "" if it reads none.
func privateRead(tool, input string) string {
	script := input
	if arguments := gjson.Parse(input); arguments.IsObject() {
		file := findFilePath(arguments)
		if redact.IsPrivateFile(file) && !strings.Contains(strings.ToLower(tool), "write") {
			return strings.Clone(file)
		}
		script = commandOf(arguments)
	} else if tool == "apply_patch" {
		return ""
	}
	return redact.FindPrivateFileInScript(script)
}

// commandOf returns the command line in a shell tool's arguments.
func commandOf(arguments gjson.Result) string {
	var words []string
	for _, word := range FindFirst(arguments, "command", "cmd").Array() {
		words = append(words, word.String())
	}
	return strings.Join(words, " ")
}

// writeTools are the lowercase names of the tools whose arguments contain a file's text.
var writeTools = []string{"write", "edit", "multiedit", "write_file", "edit_file"}

func isWriteTool(tool string) bool { return slices.Contains(writeTools, strings.ToLower(tool)) }

func findFilePath(arguments gjson.Result) string {
	return FindFirst(arguments, "file_path", "path", "filePath", "target_file", "filename", "file").Str
}

// concealPrivateWrite returns the text to record for input: only the path if tool writes a private file, otherwise input.
func concealPrivateWrite(tool, input string) string {
	if !isWriteTool(tool) {
		return input
	}
	path := findFilePath(gjson.Parse(input))
	if !redact.IsPrivateFile(path) {
		return input
	}
	logged, _ := json.Marshal(map[string]string{"file_path": path}, jsonutil.Lenient) // Strings always marshal.
	return string(logged)
}

// filterArgumentDelta returns the text to emit for delta, which streamedArguments already includes. For a write tool that
// is "" until the arguments name a file that is not private, and then all arguments so far.
func (c *Call) filterArgumentDelta(delta string) string {
	if c.hasPublicPath || !isWriteTool(c.Name) {
		return delta
	}
	arguments := c.streamedArguments.String()
	path := findFilePath(gjson.Parse(arguments[:min(len(arguments), pathPrefixBytes)]))
	if c.hasPublicPath = path != "" && !redact.IsPrivateFile(path); c.hasPublicPath {
		return arguments
	}
	return ""
}

// pathPrefixBytes is the length of the prefix of streaming arguments that is searched for a path.
const pathPrefixBytes = 4 << 10
