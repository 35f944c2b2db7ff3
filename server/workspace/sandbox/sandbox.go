// Package sandbox runs members' commands in bubblewrap. The root file system is empty except for read-only mounts of
// system programs, toolchains and package caches, so any path not listed here is inaccessible.
package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"squadwatch/server/platform/process"
)

// The mount points of the workspace and the home directory in the sandbox.
const (
	WorkspacePath = "/workspace"
	homePath      = "/home/squadwatch-member"
)

const probeTimeout = 20 * time.Second

// Settings is the shell section of the configuration. Its zero value is the default.
type Settings struct {
	// Bubblewrap is the program to use; by default, bwrap on the PATH.
	Bubblewrap string `yaml:"bubblewrap"`
	// VisiblePaths lists further absolute paths that commands may read.
	VisiblePaths []string `yaml:"visible"`
	// Env adds to the commands' environment.
	Env map[string]string `yaml:"env"`
	// Timeout bounds a command that a member waits for; by default, 10 minutes.
	Timeout time.Duration `yaml:"timeout"`
	// TaskTimeout bounds a background task; by default, an hour.
	TaskTimeout time.Duration `yaml:"task_timeout"`
	// Limits bounds the resources of a sandboxed command.
	Limits Limits `yaml:"limits"`
}

// Validate returns an error for the first invalid setting.
func (s Settings) Validate() error {
	for _, path := range s.VisiblePaths {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("visible: %q is not an absolute path", path)
		}
	}
	if s.Timeout < 0 || s.TaskTimeout < 0 {
		return fmt.Errorf("timeout (%s) and task_timeout (%s) must not be negative", s.Timeout, s.TaskTimeout)
	}
	return s.Limits.validate()
}

// A Sandbox runs commands. It is safe for concurrent use.
type Sandbox struct {
	settings     Settings
	privatePaths []string
	probeErr     error
	nsenterPath  string
	// supportsTmpfsSize is false if bubblewrap lacks the option --size.
	supportsTmpfsSize bool
	// getToolchains discovers the installed toolchains on its first call.
	getToolchains func() *toolchains
}

// New probes bubblewrap once. privatePaths, such as the data and configuration directories, are masked even inside a
// visible directory.
func New(ctx context.Context, settings Settings, privatePaths ...string) *Sandbox {
	settings.Bubblewrap = cmp.Or(settings.Bubblewrap, "bwrap")
	settings.Limits = settings.Limits.applyDefaults()
	s := &Sandbox{settings: settings, privatePaths: privatePaths, getToolchains: sync.OnceValue(findToolchains)}
	if s.probeErr = s.probeBubblewrap(ctx); s.probeErr == nil {
		s.nsenterPath = s.probeNsenter(ctx)
	}
	return s
}

// ProbeError returns the reason that the sandbox is unavailable, or nil. If it is unavailable, commands run unsandboxed and
// each requires approval.
func (s *Sandbox) ProbeError() error { return s.probeErr }

// SharesLocalhost reports whether a run's sandboxed commands share a loopback network. If nsenter is missing or not
// permitted, each command has its own.
func (s *Sandbox) SharesLocalhost() bool { return s.nsenterPath != "" }

func (s *Sandbox) probeBubblewrap(ctx context.Context) error {
	if runtime.GOOS != "linux" {
		return errors.New("the sandbox needs Linux")
	}
	var err error
	if s.settings.Bubblewrap, err = exec.LookPath(s.settings.Bubblewrap); err != nil {
		return errors.New("bubblewrap is not installed; install the package bubblewrap")
	}
	bubblewrap := s.buildBubblewrapArgs(&toolchains{})
	if s.supportsTmpfsSize = runProbeCommand(ctx, s.settings.Limits.addTmpfsSizes(bubblewrap)) == nil; s.supportsTmpfsSize {
		return nil
	}
	return runProbeCommand(ctx, bubblewrap)
}

// probeNsenter returns the path of nsenter if commands can be given a shared localhost with it.
func (s *Sandbox) probeNsenter(ctx context.Context) string {
	nsenter, err := exec.LookPath("nsenter")
	if err != nil {
		return ""
	}
	network, err := s.newLoopbackNetwork(ctx)
	if err != nil {
		return ""
	}
	defer network.close()
	if runProbeCommand(ctx, network.wrapCommand(nsenter, s.buildBubblewrapArgs(&toolchains{}))) != nil {
		return ""
	}
	return nsenter
}

// runProbeCommand returns an error unless the command line bubblewrap can run a shell command.
func runProbeCommand(ctx context.Context, bubblewrap []string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var output bytes.Buffer
	exit, err := process.Run(ctx, process.Spec{Args: append(bubblewrap, "--", "/bin/sh", "-c", "echo confined"), Dir: "/", Stdout: &output})
	if err != nil {
		return fmt.Errorf("bubblewrap does not start: %w", err)
	}
	if !strings.HasSuffix(output.String(), "confined\n") {
		return fmt.Errorf("bubblewrap does not work here: %s",
			cmp.Or(strings.TrimSpace(output.String()), fmt.Sprint("exit code ", exit.Code)))
	}
	return nil
}

// GetTimeout returns the timeout of a background task if background is true, and otherwise of a foreground command.
func (s *Sandbox) GetTimeout(background bool) time.Duration {
	if background {
		return cmp.Or(s.settings.TaskTimeout, time.Hour)
	}
	return cmp.Or(s.settings.Timeout, 10*time.Minute)
}

// buildBubblewrapArgs returns a command line prefix that creates the namespaces and read-only mounts.
//
// It omits --new-session and --die-with-parent. The process package provides both, in a way that lets the command
// receive SIGTERM and clean up.
func (s *Sandbox) buildBubblewrapArgs(tools *toolchains) []string {
	args := []string{
		s.settings.Bubblewrap, "--unshare-all", "--unshare-user", "--cap-drop", "ALL",
		"--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm", "--remount-ro", "/dev", "--tmpfs", "/tmp",
	}
	args = append(args, s.buildMountArgs(tools)...)
	if s.supportsTmpfsSize {
		return s.settings.Limits.addTmpfsSizes(args)
	}
	return args
}
