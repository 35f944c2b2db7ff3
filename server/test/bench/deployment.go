package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"time"

	"squadwatch/server/api/auth"
)

// A deployment is one product's nodes on a database of their own.
type deployment struct {
	nodes       []*node
	postgresPID int
}

// A node is a server process.
type node struct {
	// host includes the port.
	host, token string
	pid         int
	stop        func()
}

// A nodeLauncher returns the command that starts a node.
type nodeLauncher func(ctx context.Context, dir, databaseURL, token string) *exec.Cmd

// newSquadwatchLauncher is the binary with default settings. Variables may name a model.
func (b *bench) newSquadwatchLauncher(variables ...string) nodeLauncher {
	return func(ctx context.Context, dir, databaseURL, token string) *exec.Cmd {
		cmd := b.newCommand(ctx, dir, token, "serve", "--addr", "127.0.0.1:0", "--database-url", databaseURL, "--log-level", "warn")
		cmd.Env = append(cmd.Env, variables...)
		return cmd
	}
}

// newCommand prepares the binary for a home that has none of the user's settings.
func (b *bench) newCommand(ctx context.Context, home, token string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, b.binary, args...)
	cmd.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "SQUADWATCH_TOKEN=" + token}
	return cmd
}

// runWithDeployment deploys a product for the length of one piece of work.
func runWithDeployment[T any](ctx context.Context, b *bench, p nodeLauncher, nodes int, work func(context.Context, *deployment) (T, error)) (result T, err error) {
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return result, err
	}
	databaseURL, drop, err := b.postgres.newDatabase(ctx)
	if err != nil {
		return result, err
	}
	defer drop()
	d, token := &deployment{postgresPID: b.postgres.pid}, auth.NewSecret()
	for range nodes {
		n, err := startNode(p(ctx, dir, databaseURL, token), token)
		if err != nil {
			return result, err
		}
		defer n.stop()
		d.nodes = append(d.nodes, n)
	}
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	return work(ctx, d)
}

// runWithoutPeer runs work that has no peer on one Squadwatch node.
func (b *bench) runWithoutPeer(ctx context.Context, work func(context.Context, *deployment) error, variables ...string) error {
	_, err := runWithDeployment(ctx, b, b.newSquadwatchLauncher(variables...), 1, func(ctx context.Context, d *deployment) (struct{}, error) {
		return struct{}{}, work(ctx, d)
	})
	return err
}

var addressPattern = regexp.MustCompile(`http://(127\.0\.0\.1:\d+)/`)

// startNode returns once the server has printed its address.
func startNode(cmd *exec.Cmd, token string) (*node, error) {
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		match := addressPattern.FindStringSubmatch(lines.Text())
		if match == nil {
			continue
		}
		log.Printf("  process %d serves %s", cmd.Process.Pid, match[1])
		go io.Copy(io.Discard, stdout) //nolint:errcheck // It ends with the process.
		return &node{host: match[1], token: token, pid: cmd.Process.Pid, stop: func() {
			defer time.AfterFunc(15*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
			_ = cmd.Process.Signal(syscall.SIGTERM) // A server that died early has failed its requests.
			_ = cmd.Wait()
		}}, nil
	}
	_ = cmd.Wait() // The state says how it ended.
	return nil, fmt.Errorf("%s ended before it served: %s", cmd.Path, cmd.ProcessState)
}
