package gitsync

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"squadwatch/server/cli/client"
	"squadwatch/server/workspace/gitrepo"
)

// dependencyDirectories maps a package manifest's name to its sibling directory of installed packages. These are the
// only ignored files that are packed: tests need them, and the sandbox has no network to install them.
var dependencyDirectories = map[string]string{"package.json": "node_modules", "composer.json": "vendor"}

// UploadRepository uploads the repository that contains dir to the session sessionID.
func UploadRepository(ctx context.Context, c *client.Client, sessionID, dir string) error {
	archiveData, err := gitrepo.CreateUnlinkedFile()
	if err != nil {
		return err
	}
	defer archiveData.Close()
	if err := PackRepository(ctx, dir, archiveData); err != nil {
		return err
	}
	if _, err := archiveData.Seek(0, io.SeekStart); err != nil {
		return err
	}
	response, err := c.Request(ctx, http.MethodPut, "/api/sessions/"+url.PathEscape(sessionID)+"/repository", "application/gzip", archiveData)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// PackRepository writes the repository that contains dir to w as an upload: branches, tags and the current work tree.
// Remotes, hooks, configuration and stashes are excluded.
func PackRepository(ctx context.Context, dir string, w io.Writer) error {
	topLevel, err := findTopLevel(ctx, dir)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(topLevel)
	if err != nil {
		return err
	}
	defer root.Close()
	paths, err := gitrepo.ListFiles(ctx, root, ".", func(ctx context.Context, dir string) ([]string, error) {
		return newUserGit(dir).ReadPaths(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	})
	if err != nil {
		return err
	}
	manifest, err := buildManifest(ctx, newUserGit(topLevel))
	if err != nil {
		return err
	}
	var dependencyFiles []string
	if manifest.Dependencies, dependencyFiles, err = findDependencies(root, paths); err != nil {
		return err
	}

	archive, err := gitrepo.NewArchiveWriter(w, manifest)
	if err != nil {
		return err
	}
	if err := packHistory(ctx, newUserGit(topLevel), manifest, archive); err != nil {
		return err
	}
	if err := archive.WriteFiles(root, paths, dependencyFiles); err != nil {
		return err
	}
	return archive.Close()
}

func buildManifest(ctx context.Context, g gitrepo.Git) (*gitrepo.Manifest, error) {
	manifest := &gitrepo.Manifest{Refs: map[string]string{}}
	manifest.Head, _ = g.ReadOutput(ctx, "rev-parse", "--quiet", "--verify", "HEAD") // HEAD is unborn before the first commit.
	manifest.Branch, _ = g.ReadOutput(ctx, "symbolic-ref", "--quiet", "HEAD")        // It fails if HEAD is detached.
	refs, err := g.ReadOutput(ctx, "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/tags")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(refs) {
		ref, id, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		manifest.Refs[ref] = id
	}
	shallow, errShallow := readFileAtGitPath(ctx, g, "rev-parse", "--git-path", "shallow")
	local, errLocal := readFileAtGitPath(ctx, g, "rev-parse", "--git-path", "info/exclude")
	defaultIgnorePath := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), os.Getenv("HOME")+"/.config"), "git", "ignore")
	global, _ := readFileAtGitPath(ctx, g, "config", "--path", "--default", defaultIgnorePath, "core.excludesFile") // Git also ignores an unreadable excludes file.
	manifest.ShallowCommits, manifest.IgnorePatterns = strings.Fields(shallow), global+"\n"+local
	return manifest, errors.Join(errShallow, errLocal)
}

// readFileAtGitPath returns the content of the file whose path git prints for args, or "" if it does not exist.
func readFileAtGitPath(ctx context.Context, g gitrepo.Git, args ...string) (string, error) {
	name, err := g.ReadOutput(ctx, args...)
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(g.Dir, name)
	}
	content, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(content), err
}

// packHistory writes the objects that are reachable from the HEAD and refs in manifest.
func packHistory(ctx context.Context, g gitrepo.Git, manifest *gitrepo.Manifest, archive *gitrepo.ArchiveWriter) error {
	tips := strings.TrimSpace(strings.Join(slices.AppendSeq([]string{manifest.Head}, maps.Values(manifest.Refs)), "\n"))
	if tips == "" {
		return nil
	}
	pack, err := gitrepo.CreateUnlinkedFile()
	if err != nil {
		return err
	}
	defer pack.Close()
	err = g.Run(ctx, strings.NewReader(tips+"\n"), pack,
		"pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset", "--missing=allow-promisor")
	if err != nil {
		return err
	}
	info, err := pack.Stat()
	if err != nil {
		return err
	}
	return archive.WriteHistory(io.NewSectionReader(pack, 0, info.Size()), info.Size())
}

// findDependencies returns the ignored dependency directories of the package manifests in paths, and their files.
func findDependencies(root *os.Root, paths []string) (directories, files []string, err error) {
	slices.Sort(paths)
	for _, name := range paths {
		directoryName, isProject := dependencyDirectories[path.Base(name)]
		directory := path.Join(path.Dir(name), directoryName)
		if !isProject || !gitrepo.IsDirectory(root, directory) {
			continue
		}
		if next, _ := slices.BinarySearch(paths, directory+"/"); next < len(paths) && strings.HasPrefix(paths[next], directory+"/") {
			continue // The directory is not ignored, so paths already has its files.
		}
		directories = append(directories, directory)
		err := fs.WalkDir(root.FS(), directory, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && (entry.Name() == ".cache" || entry.Name() == ".vite"):
				return fs.SkipDir // Bundler caches contain built code with values from .env.
			case !entry.IsDir():
				files = append(files, name)
			}
			return nil
		})
		if err != nil {
			return nil, nil, err
		}
	}
	return directories, files, nil
}
