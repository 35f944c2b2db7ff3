package embeddedpg

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

// downloadVersions holds the release that is fetched for each supported major version.
var downloadVersions = map[int]embedded.PostgresVersion{15: embedded.V15, 16: embedded.V16, 17: embedded.V17, 18: embedded.V18}

const oldestMajor, newestMajor = 15, 18

// installPatterns match the bin directories of packages that do not add Postgres to the PATH.
var installPatterns = []string{
	"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/libexec/postgresql*", "/usr/local/pgsql/bin",
	"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin", "/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
}

var majorVersionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// findBinaries returns the bin directory of a Postgres with the major version,
// or if that is zero, any supported one. It downloads one if none is installed.
func findBinaries(ctx context.Context, account account, major int) (string, error) {
	for _, binDir := range listInstalledBinDirs() {
		output, err := account.newCommand(ctx, filepath.Join(binDir, "postgres"), "--version").Output()
		match := majorVersionPattern.FindSubmatch(output)
		if match == nil {
			slog.WarnContext(ctx, "skipping a Postgres that its account cannot run", "directory", binDir, "error", err)
			continue
		}
		found, _ := strconv.Atoi(string(match[1]))
		if found == major || major == 0 && found >= oldestMajor {
			return binDir, nil
		}
	}
	requirement := fmt.Sprintf("Postgres %d, which made this data,", major)
	if major == 0 {
		major, requirement = newestMajor, fmt.Sprintf("Postgres %d or later", oldestMajor)
	}
	binDir, err := downloadBinaries(ctx, account, major)
	if err != nil {
		return "", fmt.Errorf("%s is not installed and could not be downloaded (%w): install it with "+
			"`apt install postgresql` or `brew install postgresql@%d`, or pass --database-url", requirement, err, major)
	}
	return binDir, nil
}

// listInstalledBinDirs lists bin directories in order of preference: the PATH, an active
// conda environment, then packages, the newest first.
func listInstalledBinDirs() []string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	if prefix := os.Getenv("CONDA_PREFIX"); prefix != "" {
		dirs = append(dirs, filepath.Join(prefix, "bin"))
	}
	for _, pattern := range installPatterns {
		matches, _ := filepath.Glob(pattern) // The patterns are well formed.
		slices.Reverse(matches)
		dirs = append(dirs, matches...)
	}
	return slices.DeleteFunc(dirs, func(dir string) bool {
		_, serverErr := os.Stat(filepath.Join(dir, "postgres"))
		_, initErr := os.Stat(filepath.Join(dir, "initdb"))
		return !filepath.IsAbs(dir) || serverErr != nil || initErr != nil
	})
}

// downloadBinaries fetches a release with a pinned checksum, once, into a cache that the account can read.
func downloadBinaries(ctx context.Context, account account, major int) (string, error) {
	version, ok := downloadVersions[major]
	if !ok {
		return "", errors.New("no such release is known")
	}
	var provider embedded.DownloadProvider
	if account.credential != nil {
		provider.CacheDir = "/var/cache/squadwatch"
	}
	slog.InfoContext(ctx, "Postgres is not installed; using a downloaded one", "version", version)
	binaries, err := provider.Acquire(ctx, embedded.BinaryRequest{Version: version, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return "", err
	}
	if account.credential != nil {
		err = errors.Join(os.Chmod(provider.CacheDir, 0o755), os.Chmod(filepath.Dir(binaries.Dir), 0o755))
	}
	return filepath.Join(binaries.Dir, "bin"), errors.Join(err, binaries.Release())
}
