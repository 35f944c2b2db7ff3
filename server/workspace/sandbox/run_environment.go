package sandbox

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"squadwatch/server/platform/process"
)

// A RunEnvironment is the state that one run's commands share besides the workspace: a home directory for build caches, and a
// loopback network. It is safe for concurrent use.
type RunEnvironment struct {
	sandbox *Sandbox
	dir     string

	mu      sync.Mutex
	network *loopbackNetwork
}

// NewRunEnvironment returns an environment that stores its files in dir. It creates dir on first use, and the caller deletes it.
func (s *Sandbox) NewRunEnvironment(dir string) *RunEnvironment {
	return &RunEnvironment{sandbox: s, dir: dir}
}

// Close releases the loopback network. All commands must have exited.
func (e *RunEnvironment) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.network != nil {
		e.network.close()
		e.network = nil
	}
}

// A Command is a shell script to run in a workspace.
type Command struct {
	Script    string
	Workspace string
	// AllowNetwork selects the host's network instead of the run's loopback network.
	AllowNetwork bool
	// Output receives standard output and standard error.
	Output io.Writer
}

// Run runs the command until it exits or ctx ends, as process.Run does.
func (e *RunEnvironment) Run(ctx context.Context, c Command) (process.ExitStatus, error) {
	workspace, errWorkspace := filepath.Abs(c.Workspace)
	home, errHome := filepath.Abs(filepath.Join(e.dir, "home"))
	if err := errors.Join(errWorkspace, errHome, os.MkdirAll(home, 0o700)); err != nil {
		return process.ExitStatus{}, err
	}
	tools := e.sandbox.getToolchains()
	env, err := e.buildVariables(tools, c.AllowNetwork)
	if err != nil {
		return process.ExitStatus{}, err
	}
	limits, output := e.sandbox.settings.Limits, &tailWriter{output: c.Output}
	spec := process.Spec{Args: []string{tools.shell, "-c", c.Script}, Dir: workspace, Stdout: output}
	if e.sandbox.probeErr != nil {
		env["HOME"] = home
		maps.Copy(env, BuildNoHooksGitEnv())
	} else {
		env["HOME"] = homePath
		args, err := e.addNetworkArgs(ctx, c.AllowNetwork, append(e.sandbox.buildBubblewrapArgs(tools),
			"--bind", home, homePath, "--bind", workspace, WorkspacePath, "--chdir", WorkspacePath, "--remount-ro", "/"))
		if err != nil {
			return process.ExitStatus{}, err
		}
		spec.Args = slices.Concat(args, []string{"--"}, limits.buildPrlimitArgs(), spec.Args)
	}
	spec.Env = process.FormatEnvironment(env)
	exit, err := process.Run(ctx, spec)
	if err == nil && exit.Code != 0 && e.sandbox.probeErr == nil {
		if messages := limits.formatLimitMessages(exit.Code, string(output.tail)); messages != "" {
			_, _ = io.WriteString(c.Output, messages) // The exit status is valid even if the write fails.
		}
	}
	return exit, err
}

// addNetworkArgs returns the command line bubblewrap with the host's network if network is true, and otherwise with the
// run's loopback network, where supported.
func (e *RunEnvironment) addNetworkArgs(ctx context.Context, network bool, bubblewrap []string) ([]string, error) {
	switch {
	case network:
		return append(bubblewrap, "--share-net"), nil
	case !e.sandbox.SharesLocalhost():
		return bubblewrap, nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.network == nil {
		created, err := e.sandbox.newLoopbackNetwork(context.WithoutCancel(ctx))
		if err != nil {
			return nil, err
		}
		e.network = created
	}
	return e.network.wrapCommand(e.sandbox.nsenterPath, bubblewrap), nil
}
