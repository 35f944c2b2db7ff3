package sandbox

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// toolPrograms are the executables that identify a PATH directory as part of a toolchain.
var toolPrograms = []string{
	"bash", "git", "make", "cc", "go", "node", "npm", "pnpm", "yarn", "bun", "deno",
	"python3", "uv", "ruby", "php", "cargo", "java", "mvn", "gradle",
}

// prefixDirectories are the subdirectories of an installation prefix that its programs need. They exclude etc and share.
var prefixDirectories = []string{"bin", "lib", "lib64", "libexec", "include", "boot", "conf/security"}

// versionManagers lists, for each version manager, the variable that overrides its root directory, the default root
// under HOME, and the entries to mount.
var versionManagers = []struct {
	variable, inHome string
	entries          []string
}{
	{"RUSTUP_HOME", ".rustup", []string{"toolchains", "settings.toml", "update-hashes", "downloads", "tmp"}},
	{"PYENV_ROOT", ".pyenv", []string{"bin", "libexec", "plugins", "pyenv.d", "shims", "version", "versions"}},
	{"RBENV_ROOT", ".rbenv", []string{"bin", "libexec", "rbenv.d", "shims", "version", "versions"}},
	{"VOLTA_HOME", ".volta", []string{"bin", "tools"}},
}

const toolQueryTimeout = 30 * time.Second

// toolchains describes the host's build tools.
type toolchains struct {
	shell string
	// visiblePaths are mounted read-only. secretPaths are masked, because they can contain credentials.
	visiblePaths, secretPaths []string
	env                       map[string]string
	// hostCacheEnv configures package managers to use the host's caches, and runCacheEnv to use the run's.
	hostCacheEnv, runCacheEnv map[string]string
}

func findToolchains() *toolchains {
	t := &toolchains{shell: "/bin/sh", env: map[string]string{}, hostCacheEnv: map[string]string{}, runCacheEnv: map[string]string{}}
	if bash, err := exec.LookPath("bash"); err == nil {
		t.shell = bash
	}
	t.addPathInstallations()
	for _, manager := range versionManagers {
		if root := getToolHome(manager.variable, manager.inHome); isDir(root) {
			t.env[manager.variable] = root
			t.addVisiblePaths(root, manager.entries...)
		}
	}
	t.addGo()
	t.addNpm()
	if root := getToolHome("CARGO_HOME", ".cargo"); isDir(root) {
		t.hostCacheEnv["CARGO_HOME"] = root
		t.addVisiblePaths(root, "registry")
	}
	if cache := filepath.Join(os.Getenv("HOME"), ".m2", "repository"); isDir(cache) {
		t.hostCacheEnv["MAVEN_OPTS"] = "-Dmaven.repo.local=" + cache
		t.runCacheEnv["MAVEN_OPTS"] = "-Dmaven.repo.local=${env.HOME}/.m2/repository"
		t.visiblePaths = append(t.visiblePaths, cache)
	}
	return t
}

func (t *toolchains) addVisiblePaths(root string, names ...string) {
	for _, name := range names {
		t.visiblePaths = append(t.visiblePaths, filepath.Join(root, name))
	}
}

// addPathInstallations mounts the installations of the toolPrograms in PATH.
func (t *toolchains) addPathInstallations() {
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	for _, dir := range path {
		for _, name := range toolPrograms {
			program := filepath.Join(dir, name)
			target, ok := resolveRealPath(program)
			if !ok || isDir(target) {
				continue
			}
			t.visiblePaths = append(t.visiblePaths, resolveSymlinkChain(program)...)
			// For a program directly in ~/bin, the other files in the home directory are not mounted.
			if bin := filepath.Dir(target); filepath.Base(bin) == "bin" && !isHome(filepath.Dir(bin)) {
				t.addVisiblePaths(filepath.Dir(bin), prefixDirectories...)
			}
		}
	}
	t.env["PATH"] = strings.Join(append(path, "/usr/local/bin", "/usr/bin", "/bin"), ":")
}

// resolveSymlinkChain returns path, every intermediate symlink and the final target, which must exist.
func resolveSymlinkChain(path string) []string {
	next, err := os.Readlink(path)
	if err != nil {
		return []string{path}
	}
	if !filepath.IsAbs(next) {
		dir, _ := resolveRealPath(filepath.Dir(path))
		next = filepath.Join(dir, next)
	}
	return append(resolveSymlinkChain(next), path)
}

func (t *toolchains) addGo() {
	values := queryTool("go", "env", "GOROOT", "GOMODCACHE", "GOPROXY")
	if len(values) != 3 {
		return
	}
	root, cache, proxy := values[0], values[1], values[2]
	t.visiblePaths = append(t.visiblePaths, root, cache)
	t.secretPaths = append(t.secretPaths, filepath.Join(cache, "cache", "vcs"))
	t.hostCacheEnv["GOMODCACHE"], t.hostCacheEnv["GOPROXY"] = cache, "off"
	proxies := []string{"file://" + filepath.ToSlash(filepath.Join(cache, "cache", "download"))}
	for address := range strings.FieldsFuncSeq(proxy, func(r rune) bool { return r == ',' || r == '|' }) {
		proxies = append(proxies, stripCredentials(address))
	}
	t.runCacheEnv["GOPROXY"] = strings.Join(proxies, ",")
}

func (t *toolchains) addNpm() {
	for _, line := range queryTool("npm", "config", "get", "cache", "registry") {
		switch name, value, _ := strings.Cut(line, "="); name {
		case "cache":
			t.addVisiblePaths(value, "_cacache")
			t.hostCacheEnv["npm_config_cache"], t.hostCacheEnv["npm_config_logs_dir"] = value, "/tmp/npm-logs"
		case "registry": // npm's cache keys include the registry URL.
			t.env["npm_config_registry"] = stripCredentials(value)
		}
	}
}

// queryTool returns the output lines of program with args, or nil if it is missing or fails.
func queryTool(program string, args ...string) []string {
	ctx, cancel := context.WithTimeout(context.Background(), toolQueryTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	output, err := cmd.Output()
	if err != nil {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(output), "\n"), "\n")
}

func stripCredentials(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}

func getToolHome(variable, homeSubdirectory string) string {
	return cmp.Or(os.Getenv(variable), filepath.Join(os.Getenv("HOME"), homeSubdirectory))
}

func isHome(dir string) bool {
	home, ok := resolveRealPath(os.Getenv("HOME"))
	return ok && dir == home
}
