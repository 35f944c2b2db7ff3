package gitrepo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"squadwatch/server/platform/atomicfile"
)

// startRef is the snapshot of a workspace before any member had run.
const startRef = "refs/heads/start"

var (
	patternEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "\n", "?")
	pathEscaper    = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
)

// buildExcludePatterns returns ignore patterns for files that are not changes: step outputs, temporary files and the
// directories in dependencies.
func buildExcludePatterns(dependencies []string) []string {
	patterns := []string{"/tasks/[0-9][0-9]*_*/output.md", atomicfile.TempPrefix + "*"}
	for _, directory := range dependencies {
		patterns = append(patterns, "/"+patternEscaper.Replace(directory)+"/")
	}
	return patterns
}

// commitSnapshot commits to ref the files at trackedPaths, even if ignored, and all other files that are not ignored.
// Git only lists paths; content is read through an os.Root, so no symlink can escape workspaceDir.
func commitSnapshot(ctx context.Context, g Git, workspaceDir string, runOrigin origin, trackedPaths []string, ref string) error {
	root, err := os.OpenRoot(workspaceDir)
	if err != nil {
		return err
	}
	defer root.Close()
	args := []string{"ls-files", "-z", "--others", "--exclude-standard"}
	for _, pattern := range buildExcludePatterns(runOrigin.Dependencies) {
		args = append(args, "--exclude="+pattern)
	}
	untrackedPaths, err := ListFiles(ctx, root, ".", func(ctx context.Context, dir string) ([]string, error) {
		return g.WithWorkTree(dir).ReadPaths(ctx, args...)
	})
	if err != nil {
		return err
	}
	return CommitFiles(ctx, g, root, append(untrackedPaths, trackedPaths...), ref)
}

// CommitFiles commits to ref the paths that are regular files or symlinks in root.
func CommitFiles(ctx context.Context, g Git, root *os.Root, paths []string, ref string) error {
	pipeReader, pipeWriter := io.Pipe()
	writeResult := make(chan error, 1)
	go func() {
		defer pipeWriter.Close()
		writeResult <- writeCommit(bufio.NewWriterSize(pipeWriter, 64<<10), root, paths, ref)
	}()
	err := g.Run(ctx, pipeReader, nil, "-c", "core.compression=1", "fast-import", "--quiet", "--force", "--done", "--depth=0")
	_ = pipeReader.Close()
	if writeErr := <-writeResult; writeErr != nil && !errors.Is(writeErr, io.ErrClosedPipe) {
		return writeErr
	}
	return err
}

// writeCommit writes the files as input for git fast-import.
func writeCommit(w *bufio.Writer, root *os.Root, paths []string, ref string) error {
	fmt.Fprintf(w, "commit %s\ncommitter Squadwatch <squadwatch@localhost> 0 +0000\ndata 0\n", ref)
	err := readFiles(root, paths, new(quota), func(f treeFile) error {
		mode := fmt.Sprintf("100%o", f.getGitMode())
		if f.linkTarget != "" {
			mode, f.size, f.content = "120000", int64(len(f.linkTarget)), strings.NewReader(f.linkTarget)
		}
		fmt.Fprintf(w, "M %s inline \"%s\"\ndata %d\n", mode, pathEscaper.Replace(f.path), f.size)
		_, err := io.CopyN(w, f.content, f.size)
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprint(w, "\ndone\n")
	return w.Flush()
}
