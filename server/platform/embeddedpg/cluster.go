package embeddedpg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// A cluster is a directory with a password, a log and Postgres's own files in data/.
type cluster struct {
	dir      string
	dirFile  *os.File
	account  account
	binDir   string
	password string
	exists   bool
}

func openCluster(ctx context.Context, dir string) (c *cluster, err error) {
	c = &cluster{}
	if c.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if c.account, err = findAccount(); err != nil {
		return nil, err
	}
	version, err := os.ReadFile(filepath.Join(dir, "data", "PG_VERSION"))
	if c.exists = err == nil; !c.exists && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	major, _ := strconv.Atoi(strings.TrimSpace(string(version))) // Zero for a new cluster.
	if c.binDir, err = findBinaries(ctx, c.account, major); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if c.dirFile, err = os.Open(dir); err != nil {
		return nil, err
	}
	if err := acquireLock(ctx, c.dirFile); err != nil {
		return nil, errors.Join(err, c.dirFile.Close())
	}
	return c, nil
}

// initializeCluster runs initdb unless the cluster exists. An interrupted call leaves no data/.
func (c *cluster) initializeCluster(ctx context.Context) error {
	passwordFile, data, stagingDir := filepath.Join(c.dir, "password"), filepath.Join(c.dir, "data"), filepath.Join(c.dir, "draft")
	if c.exists {
		password, err := os.ReadFile(passwordFile)
		c.password = strings.TrimSpace(string(password))
		// A copy restored from a backup may have lost its owner and mode.
		return errors.Join(err, c.account.chownTree(c.dir), os.Chmod(data, 0o700))
	}
	c.password = rand.Text()
	if err := errors.Join(os.RemoveAll(stagingDir), os.WriteFile(passwordFile, []byte(c.password+"\n"), 0o600), c.account.chownTree(c.dir)); err != nil {
		return err
	}
	initdb := c.newCommand(ctx, filepath.Join(c.binDir, "initdb"), "-D", c.getChildPath("draft"), "--pwfile", c.getChildPath("password"),
		"-U", superuser, "--auth=scram-sha-256", "--locale=C", "--encoding=UTF8")
	if _, err := initdb.Output(); err != nil {
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			err = fmt.Errorf("%w: %s", err, strings.TrimSpace(string(exit.Stderr)))
		}
		return fmt.Errorf("create the embedded Postgres in %s: %w", c.dir, err)
	}
	return os.Rename(stagingDir, data)
}

// newCommand prepares a child that inherits the cluster's directory, and with it its lock, as descriptor 3.
func (c *cluster) newCommand(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := c.account.newCommand(ctx, program, args...)
	cmd.ExtraFiles = []*os.File{c.dirFile}
	return cmd
}

// getChildPath returns the path by which a child process opens the cluster's file name. Another account may not
// be able to enter the directories above it, such as /root; on Linux the
// inherited descriptor leads straight there.
func (c *cluster) getChildPath(name string) string {
	if c.account.credential != nil && runtime.GOOS == "linux" {
		return "/proc/self/fd/3/" + name
	}
	return filepath.Join(c.dir, name)
}
