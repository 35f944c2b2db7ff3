package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/aymanbagabas/go-udiff"

	"squadwatch/server/agent/loop"
	"squadwatch/server/platform/redact"
	"squadwatch/server/workspace"
	"squadwatch/server/workspace/document"
)

// updateMutex serializes read-modify-write cycles, so that concurrent edits of one file are not lost.
var updateMutex sync.Mutex

func (f fileTools) newWriteTool() loop.Tool {
	return loop.NewTool(loop.Tool{
		Name:          "write_file",
		Description:   "Write a text file in the workspace, replacing it if it exists. Folders are made as needed.",
		MaskArguments: f.concealWrite,
	}, f.writeFile)
}

type writeArguments struct {
	Path    string  `json:"path" jsonschema:"Relative to the workspace"`
	Content *string `json:"content" jsonschema:"The whole text"`
}

func (f fileTools) writeFile(_ context.Context, _ loop.Call, args writeArguments) (loop.ToolResult, error) {
	if args.Path == "" {
		return loop.ToolResult{}, errors.New("the argument path is required")
	}
	if args.Content == nil {
		return loop.ToolResult{}, errors.New("the argument content is required")
	}
	name := ToRelativePath(args.Path)
	var replaced bool
	oldContent, newContent, err := f.updateFile(name, func(oldContent []byte, readErr error) (string, error) {
		replaced = readErr == nil
		return *args.Content, nil
	})
	if err != nil {
		return loop.ToolResult{}, err
	}
	result := loop.ToolResult{Text: fmt.Sprintf("Wrote %d bytes to %s.", len(newContent), name)}
	if replaced {
		result.LoggedText = f.formatLoggedDiff(name, oldContent, newContent)
	}
	return result, nil
}

func (f fileTools) newEditTool() loop.Tool {
	return loop.NewTool(loop.Tool{
		Name:          "edit_file",
		Description:   "Replace a passage in a text file. The passage must occur exactly once, unless replace_all is set.",
		MaskArguments: f.concealWrite,
	}, f.editFile)
}

type editArguments struct {
	Path       string  `json:"path" jsonschema:"Relative to the workspace"`
	OldText    string  `json:"old_text" jsonschema:"The passage, exactly as it is in the file"`
	NewText    *string `json:"new_text" jsonschema:"What replaces it"`
	ReplaceAll bool    `json:"replace_all,omitzero" jsonschema:"Replace every occurrence"`
}

func (f fileTools) editFile(_ context.Context, _ loop.Call, args editArguments) (loop.ToolResult, error) {
	switch {
	case args.Path == "":
		return loop.ToolResult{}, errors.New("the argument path is required")
	case args.OldText == "":
		return loop.ToolResult{}, errors.New("the argument old_text is required")
	case args.NewText == nil:
		return loop.ToolResult{}, errors.New("the argument new_text is required")
	}
	name := ToRelativePath(args.Path)
	if format := document.DetectFormat(name); format == document.PDF || format == document.DOCX {
		return loop.ToolResult{}, fmt.Errorf("%s is not a text file, so it cannot be edited", name)
	}
	oldContent, newContent, err := f.updateFile(name, func(oldContent []byte, readErr error) (string, error) {
		if readErr != nil {
			return "", readErr
		}
		if bytes.HasPrefix(oldContent, []byte("\xFF\xFE")) || bytes.HasPrefix(oldContent, []byte("\xFE\xFF")) {
			return "", fmt.Errorf("%s is UTF-16, which cannot be edited in place; write_file replaces it with UTF-8", name)
		}
		return args.replaceText(name, string(oldContent))
	})
	if err != nil {
		return loop.ToolResult{}, err
	}
	return loop.ToolResult{Text: "Edited " + name + ".", LoggedText: f.formatLoggedDiff(name, oldContent, newContent)}, nil
}

var crlfReplacer = strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")

func (args editArguments) replaceText(name, text string) (string, error) {
	oldText, replacement := args.OldText, *args.NewText
	// Models use LF even if the file uses CRLF.
	if offset := strings.Index(text, crlfReplacer.Replace(oldText)); offset >= 0 && usesCRLF(text, offset) {
		oldText, replacement = crlfReplacer.Replace(oldText), crlfReplacer.Replace(replacement)
	}
	switch count := strings.Count(text, oldText); {
	case count == 0:
		return "", fmt.Errorf("old_text does not occur in %s; read the file and copy the passage exactly", name)
	case count > 1 && !args.ReplaceAll:
		return "", fmt.Errorf("old_text occurs %d times in %s; give more of the text around it, or set replace_all", count, name)
	case len(text)+count*(len(replacement)-len(oldText)) > workspace.MaxFileBytes:
		return "", fmt.Errorf("%s would be larger than the limit of %d MB", name, workspace.MaxFileBytes>>20)
	}
	return strings.ReplaceAll(text, oldText, replacement), nil
}

// usesCRLF reports whether the line at offset ends in CRLF, since a file can mix line endings. For an unterminated last
// line, it checks the previous line.
func usesCRLF(text string, offset int) bool {
	end := strings.LastIndexByte(text[:offset], '\n')
	if next := strings.IndexByte(text[offset:], '\n'); next >= 0 {
		end = offset + next
	}
	return end > 0 && text[end-1] == '\r'
}

// updateFile replaces the content of the file name with the result of rewrite.
func (f fileTools) updateFile(name string, rewrite func(oldContent []byte, readErr error) (string, error)) (oldContent, newContent string, err error) {
	updateMutex.Lock()
	defer updateMutex.Unlock()
	data, err := f.directory.ReadFile(name)
	if newContent, err = rewrite(data, err); err == nil {
		err = f.directory.WriteFile(name, []byte(newContent))
	}
	return string(data), newContent, err
}

// formatLoggedDiff returns the diff to record in the log, or "" if it exceeds maxDiffBytes.
func (f fileTools) formatLoggedDiff(name, oldContent, newContent string) string {
	const maxDiffBytes = 1 << 20
	if f.isPrivateFile(name) {
		return redact.FormatPrivateFilePlaceholder(name, len(newContent))
	}
	if diff := udiff.Unified("a/"+name, "b/"+name, oldContent, newContent); len(diff) <= maxDiffBytes {
		return diff
	}
	return ""
}
