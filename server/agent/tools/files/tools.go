// Package files provides the tools that read, write, list and search a workspace's files.
package files

import (
	"path"
	"strings"

	"squadwatch/server/agent/loop"
	"squadwatch/server/platform/redact"
	"squadwatch/server/workspace"
	"squadwatch/server/workspace/sandbox"
)

// NewTools returns the file tools, confined to directory.
func NewTools(directory workspace.Directory) []loop.Tool {
	f := fileTools{directory}
	return []loop.Tool{f.newReadTool(), f.newWriteTool(), f.newEditTool(), f.newListTool(), f.newGrepTool()}
}

type fileTools struct{ directory workspace.Directory }

// isPrivateFile reports whether the log may hold only the file's path and size.
func (f fileTools) isPrivateFile(name string) bool {
	return redact.IsPrivateFile(name) || redact.IsPrivateFile(f.directory.ResolveSymlinks(name))
}

// ToRelativePath cleans name, and strips the sandbox's workspace mount point if name starts with it.
func ToRelativePath(name string) string {
	if relativePath, ok := strings.CutPrefix(name+"/", sandbox.WorkspacePath+"/"); ok {
		name = relativePath
	}
	return path.Clean(name)
}
