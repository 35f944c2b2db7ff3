package harness

import (
	"cmp"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/api/auth"
	"squadwatch/server/test/pgtest"
)

// Options configure a node. The zero value is a node with a new database and no model.
type Options struct {
	Model *llmtest.Server
	// Config holds the files of the config directory, such as config.yaml and squads/mine.yaml.
	Config map[string]string
	// Env and Args are added to those of `squadwatch serve`.
	Env, Args []string
	// DatabaseURL replaces the new database, and Embedded asks for none to be passed.
	DatabaseURL string
	Embedded    bool
	// DataDir replaces the new data directory.
	DataDir string
}

// A Node is a `squadwatch serve` process. Its API calls use the admin token.
type Node struct {
	*API
	// Process is the latest of the node's processes.
	Process *Process
	// Options have their defaults filled in. Changes take effect at the next Restart.
	Options Options
	// Home is the home directory of the node and its commands.
	Home string
	// LoginLink is the one-time link that the node printed.
	LoginLink string

	address string
}

// Start starts a node and waits until it is ready.
func Start(t testing.TB, options Options) *Node {
	t.Helper()
	if options.DatabaseURL == "" && !options.Embedded {
		options.DatabaseURL = pgtest.URL(t)
	}
	return startNode(t, options, auth.NewSecret())
}

// StartPeer starts another node on the same database and data directory.
func (n *Node) StartPeer() *Node {
	n.t.Helper()
	return startNode(n.t, n.Options, n.Token)
}

func startNode(t testing.TB, options Options, token string) *Node {
	t.Helper()
	n := &Node{API: &API{t: t, Token: token}, Options: options, Home: t.TempDir(), address: findStableAddress()}
	n.Options.DataDir = cmp.Or(options.DataDir, filepath.Join(n.Home, "data"))
	n.Restart()
	return n
}

// findStableAddress returns a free address below the ports that the system hands out, so that it is still free for a restart.
func findStableAddress() string {
	for {
		if probe, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(10_000+rand.N(20_000))); err == nil {
			defer probe.Close()
			return probe.Addr().String()
		}
	}
}

// Restart starts the node on the address it had, stopping it first if it is running.
func (n *Node) Restart() {
	n.t.Helper()
	if n.Process != nil && !n.Process.HasExited() {
		n.Stop()
	}
	o := n.Options
	cmd := n.NewCommand(slices.Concat([]string{
		"serve", "--addr", n.address, "--data-dir", o.DataDir,
		"--config-dir", WriteFiles(n.t, n.t.TempDir(), o.Config), "--database-url", o.DatabaseURL,
	}, o.Args)...)
	cmd.Env = append(cmd.Env, "SQUADWATCH_TOKEN="+n.Token)
	if o.Model != nil {
		cmd.Env = append(cmd.Env, o.Model.Env()...)
	}
	cmd.Env = append(cmd.Env, o.Env...)
	process := StartProcess(n.t, cmd)
	n.Process = process
	n.t.Cleanup(func() {
		if o.Embedded { // Its files must be at rest before they are removed.
			process.Signal(syscall.SIGTERM)
			process.Wait()
		}
		if n.t.Failed() {
			log := process.Output()
			n.t.Logf("the end of node %d's output:\n%s", process.PID(), log[max(0, len(log)-6000):])
		}
	})
	match := process.AwaitOutput(`(http://\S+)/login\?\S+\n`)
	if n.LoginLink = strings.TrimSpace(match[0]); n.URL == "" {
		n.API = NewAPI(n.t, match[1], n.Token)
	}
}

// Stop stops the node gracefully, and requires it to exit with 0.
func (n *Node) Stop() {
	n.t.Helper()
	n.Process.Signal(syscall.SIGTERM)
	n.Process.RequireSuccess()
}

// Kill is kill -9.
func (n *Node) Kill() {
	n.t.Helper()
	n.Process.Signal(syscall.SIGKILL)
	n.Process.Wait()
}

// Pause freezes the node until Resume.
func (n *Node) Pause() { n.Process.Signal(syscall.SIGSTOP) }

// Resume lets a paused node go on.
func (n *Node) Resume() { n.Process.Signal(syscall.SIGCONT) }

// NewCommand prepares `squadwatch ARGS…` for Launch. It finds the node as a local
// user's command would, with no variable set.
func (n *Node) NewCommand(args ...string) *exec.Cmd {
	n.t.Helper()
	return NewCommand(n.t, n.Home, args...)
}

// RunCLI runs `squadwatch ARGS…`, which must succeed.
func (n *Node) RunCLI(args ...string) Result {
	n.t.Helper()
	return StartProcess(n.t, n.NewCommand(args...)).RequireSuccess()
}

// NewCommand prepares `squadwatch ARGS…` in a home directory, with nothing of the test's environment but the PATH.
func NewCommand(t testing.TB, home string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(GetBinaryPath(t), args...)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	return cmd
}

// NewScriptCommand prepares `node FILE ARGS…` for Launch, with SQUADWATCH_URL and
// SQUADWATCH_TOKEN set. A file below server/test/e2e can import the npm packages.
func (a *API) NewScriptCommand(file string, args ...string) *exec.Cmd {
	a.t.Helper()
	GetNodeModulesDir(a.t)
	cmd := exec.Command("node", append([]string{file}, args...)...)
	cmd.Env = append(os.Environ(), "SQUADWATCH_URL="+a.URL, "SQUADWATCH_TOKEN="+a.Token)
	return cmd
}
