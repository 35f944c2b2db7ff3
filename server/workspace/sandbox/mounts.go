package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// systemPaths are glob patterns for the paths that every command can read. Entries of /etc are listed individually,
// because it also contains secrets.
var systemPaths = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store",
	"/etc/alternatives", "/etc/ld.so.*", "/etc/ld-musl-*", "/etc/localtime", "/etc/os-release", "/etc/passwd", "/etc/group",
	"/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf", "/etc/services", "/etc/protocols", "/etc/mime.types",
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates",
	"/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/crypto-policies",
	"/etc/fonts", "/etc/java*", "/etc/maven/m2.conf", "/etc/maven/logging", "/etc/perl", "/etc/python3*",
}

// systemSecretPaths are configuration and data directories that some systems have under /usr.
var systemSecretPaths = []string{"/usr/etc", "/usr/local/etc", "/usr/local/var", "/usr/local/pgsql/data", "/usr/home"}

// buildMountArgs returns the bubblewrap arguments that mount the visible paths and mask the private ones. If paths are
// nested, the innermost takes precedence.
func (s *Sandbox) buildMountArgs(tools *toolchains) []string {
	var requestedPaths []string
	for _, pattern := range systemPaths {
		matches, _ := filepath.Glob(pattern) // The patterns are well-formed.
		requestedPaths = append(requestedPaths, matches...)
	}
	requestedPaths = slices.Concat(requestedPaths, tools.visiblePaths, s.settings.VisiblePaths)

	// Every path is mounted at its real path, so that no symlink bypasses a masked directory.
	visibility, links := visibilityMap{}, map[string]string{}
	for _, path := range requestedPaths {
		if target, ok := resolveRealPath(path); ok {
			visibility[target] = true
			links[filepath.Clean(path)] = target
		}
	}
	for _, path := range slices.Concat(systemSecretPaths, []string{os.Getenv("HOME")}, tools.secretPaths, s.privatePaths) {
		if target, ok := resolveRealPath(path); ok && target != "/" {
			visibility[target] = false
		}
	}

	var args []string
	for _, path := range slices.Sorted(maps.Keys(visibility)) {
		switch isParentVisible := visibility.isVisible(filepath.Dir(path)); {
		case visibility[path] && !isParentVisible:
			args = append(args, "--ro-bind", path, path)
		case !visibility[path] && isParentVisible && isDir(path):
			args = append(args, "--tmpfs", path)
		case !visibility[path] && isParentVisible:
			args = append(args, "--ro-bind", os.DevNull, path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(links)) {
		if target := links[path]; visibility[target] && !visibility.isVisible(path) {
			args = append(args, "--symlink", target, path)
			visibility[path] = true
		}
	}
	return args
}

// A visibilityMap records whether a path is visible. An entry also applies to the path's descendants.
type visibilityMap map[string]bool

func (v visibilityMap) isVisible(path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		if visible, hasEntry := v[path]; hasEntry {
			return visible
		}
	}
	return false
}

func resolveRealPath(path string) (string, bool) {
	if path == "" {
		return "", false
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", false
	}
	target, err := filepath.EvalSymlinks(absolute)
	return target, err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
