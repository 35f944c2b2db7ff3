package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"squadwatch/server/agent/loop"
	"squadwatch/server/agent/tools/excerpt"
	"squadwatch/server/platform/redact"
	"squadwatch/server/workspace"
	"squadwatch/server/workspace/document"
)

func (f fileTools) newReadTool() loop.Tool {
	return loop.NewTool(loop.Tool{
		Name: "read_file",
		Description: "Read a file in the workspace. PDF and DOCX come as text with [page N] marks, and HTML as Markdown. " +
			"A long file comes in parts, and the last line says how to go on.",
		Parallel: true, Resumable: true,
	}, f.readFile)
}

type readArguments struct {
	Path string `json:"path" jsonschema:"Relative to the workspace"`
	excerpt.Range
	Raw bool `json:"raw,omitzero" jsonschema:"Take HTML files as source code, not as readable text"`
}

func (f fileTools) readFile(ctx context.Context, _ loop.Call, args readArguments) (result loop.ToolResult, err error) {
	if args.Path == "" {
		return loop.ToolResult{}, errors.New("the argument path is required")
	}
	name := ToRelativePath(args.Path)
	doc, size, err := f.directory.ReadDocument(ctx, name, selectFormat(name, args.Raw))
	if err != nil {
		return result, err
	}
	if result.Text, err = args.ExtractText(doc); err != nil {
		return result, err
	}
	result.Text = cmp.Or(result.Text, "(The file has no text.)")
	if selectFormat(name, args.Raw) == document.HTML {
		result.Text = excerpt.AppendNote(result.Text, "Converted from HTML. Set raw to see the source.")
	}
	if f.isPrivateFile(name) {
		result.LoggedText = redact.FormatPrivateFilePlaceholder(name, size)
	}
	return result, nil
}

func selectFormat(name string, raw bool) document.Format {
	if format := document.DetectFormat(name); !raw || format != document.HTML {
		return format
	}
	return document.PlainText
}

// skippedDirectories names the directories that list_files and grep traverse only if the path argument names them.
var skippedDirectories = []string{".git", "node_modules", ".venv", "__pycache__"}

const maxListedEntries = 500

func (f fileTools) newListTool() loop.Tool {
	return loop.NewTool(loop.Tool{
		Name:        "list_files",
		Description: "List the files in the workspace, or below one of its folders, with their sizes.",
		Parallel:    true, Resumable: true,
	}, f.listFiles)
}

type listArguments struct {
	Path string `json:"path,omitzero" jsonschema:"A folder, relative to the workspace; by default all of it"`
}

// listFiles traverses breadth-first, so that a truncated listing covers the top levels of the tree.
func (f fileTools) listFiles(ctx context.Context, _ loop.Call, args listArguments) (loop.ToolResult, error) {
	var lines []string
	omittedCount := 0
	pendingDirectories := []string{ToRelativePath(args.Path)}
	for ; len(pendingDirectories) > 0 && len(lines) < maxListedEntries; pendingDirectories = pendingDirectories[1:] {
		err := f.directory.Walk(pendingDirectories[0], func(file workspace.File, isDir bool) error {
			switch {
			case len(lines) >= 2*maxListedEntries:
				omittedCount++
			case !isDir:
				lines = append(lines, fmt.Sprintf("%s (%d bytes)", file.Path, file.Size))
			case slices.Contains(skippedDirectories, path.Base(file.Path)):
				lines = append(lines, file.Path+"/ (not listed)")
			default:
				pendingDirectories = append(pendingDirectories, file.Path)
			}
			if isDir {
				return fs.SkipDir
			}
			return ctx.Err()
		})
		if err != nil {
			return loop.ToolResult{}, err
		}
	}
	for i, directory := range pendingDirectories {
		if i == maxListedEntries {
			omittedCount += len(pendingDirectories) - i
			break
		}
		lines = append(lines, directory+"/ (not listed)")
	}
	slices.Sort(lines)
	text := cmp.Or(strings.Join(lines, "\n"), "(There are no files.)")
	if omittedCount > 0 {
		text = excerpt.AppendNote(text, fmt.Sprintf("%d more are left out.", omittedCount))
	}
	return loop.ToolResult{Text: text}, nil
}
