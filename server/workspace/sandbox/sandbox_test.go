package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// A fixture is a sandbox with one run's environment and workspace.
type fixture struct {
	*testing.T
	sandbox     *Sandbox
	environment *RunEnvironment
	command     Command
}

func newFixture(t *testing.T, settings Settings, privatePaths ...string) *fixture {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the sandbox needs Linux")
	}
	sandbox := New(t.Context(), settings, privatePaths...)
	f := &fixture{t, sandbox, sandbox.NewRunEnvironment(t.TempDir()), Command{Workspace: t.TempDir()}}
	t.Cleanup(f.environment.Close)
	if probeErr := f.sandbox.ProbeError(); probeErr != nil && settings.Bubblewrap == "" {
		t.Fatal(probeErr)
	}
	return f
}

func (f *fixture) runScript(script string) (output string, ok bool) {
	f.Helper()
	var outputBuffer strings.Builder
	f.command.Script, f.command.Output = script, &outputBuffer
	exit, err := f.environment.Run(f.Context(), f.command)
	if err != nil {
		f.Fatal(err)
	}
	return outputBuffer.String(), exit.Code == 0
}

func (f *fixture) assertOutput(script, expected string) {
	f.Helper()
	if actual, _ := f.runScript(script); actual != expected {
		f.Errorf("%s\nprinted %q, expected %q", script, actual, expected)
	}
}

func (f *fixture) assertFails(script string) {
	f.Helper()
	if actual, ok := f.runScript(script); ok {
		f.Errorf("%s\nsucceeded, and printed %q", script, actual)
	}
}

func writeExecutable(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// setMinimalPath limits PATH to dirs and the system directories, with a stub npm, because the real one is slow to start.
func setMinimalPath(t *testing.T, dirs ...string) {
	t.Helper()
	stub := t.TempDir()
	writeExecutable(t, filepath.Join(stub, "npm"), "#!/bin/sh\nexit 1\n")
	t.Setenv("PATH", strings.Join(append(dirs, stub, "/usr/bin", "/bin"), ":"))
}

func TestOnlyTheWorkspaceAndHomeKeepWrites(t *testing.T) {
	setMinimalPath(t)
	visibleDir := t.TempDir()
	f := newFixture(t, Settings{VisiblePaths: []string{visibleDir}})
	f.assertOutput("echo kept >file; echo cached >~/cache; echo passing >/tmp/file; pwd", WorkspacePath+"\n")
	f.assertOutput("cat file ~/cache; test -e /tmp/file || echo gone", "kept\ncached\ngone\n")
	f.assertFails("touch " + visibleDir + "/file")
	f.assertFails("touch /file")
	if actual, _ := os.ReadFile(filepath.Join(f.command.Workspace, "file")); string(actual) != "kept\n" {
		t.Errorf("the workspace has %q", actual)
	}
}

func TestPrivatePathsAreHiddenInsideVisibleDirectories(t *testing.T) {
	setMinimalPath(t)
	visibleDir, hiddenDir := t.TempDir(), t.TempDir()
	t.Setenv("HOME", filepath.Join(visibleDir, "home"))
	alias := filepath.Join(hiddenDir, "alias")
	if err := os.Symlink(visibleDir, alias); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"public", "data/workspaces/other/file", "config.yaml", "home/notes"} {
		writeExecutable(t, filepath.Join(visibleDir, name), name+"\n")
	}
	f := newFixture(t, Settings{VisiblePaths: []string{alias}}, filepath.Join(alias, "data"), filepath.Join(visibleDir, "config.yaml"))
	for _, dir := range []string{visibleDir, alias} {
		f.assertOutput("cd "+dir+"; cat public data/workspaces/other/file config.yaml home/notes 2>/dev/null", "public\n")
	}
	f.assertFails("cat " + writeExecutable(t, filepath.Join(hiddenDir, "file"), "text"))
}

func TestHomeToolchainsAreMountedWithoutCredentials(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("CARGO_HOME", "")
	node := filepath.Join(home, ".nvm/versions/node/v1")
	writeExecutable(t, node+"/bin/node", "#!/bin/sh\ncat "+node+"/lib/module\n")
	writeExecutable(t, node+"/lib/module", "node runs\n")
	writeExecutable(t, home+"/bin/make", "#!/bin/sh\necho make runs\n")
	writeExecutable(t, home+"/.cargo/registry/crate", "crate\n")
	writeExecutable(t, home+"/.npm/_cacache/package", "package\n")
	writeExecutable(t, node+"/bin/npm", "#!/bin/sh\necho cache="+home+"/.npm; echo registry=https://me:hunter2@registry.example/\n")
	secrets := []string{node + "/etc/npmrc", home + "/.npmrc", home + "/.npm/_logs/log", home + "/.cargo/credentials.toml", home + "/bin/deploy"}
	for _, path := range secrets {
		writeExecutable(t, path, "secret\n")
	}
	if err := errors.Join(os.Symlink(node, home+"/.nvm/current"), os.Symlink("../.nvm/current/bin/node", home+"/bin/node")); err != nil {
		t.Fatal(err)
	}
	setMinimalPath(t, home+"/bin", node+"/bin")

	f := newFixture(t, Settings{})
	f.assertOutput("node; make; cat $CARGO_HOME/registry/crate $npm_config_cache/_cacache/package; echo $npm_config_registry",
		"node runs\nmake runs\ncrate\npackage\nhttps://registry.example/\n")
	f.assertOutput("cat "+strings.Join(secrets, " ")+" 2>/dev/null", "")
	f.assertFails("touch $CARGO_HOME/registry/crate")
}

func TestTheEnvironmentIsClean(t *testing.T) {
	setMinimalPath(t)
	t.Setenv("OPENAI_API_KEY", "the-server-key")
	for _, bubblewrap := range []string{"", "false"} {
		f := newFixture(t, Settings{Bubblewrap: bubblewrap, Env: map[string]string{"ADDED": "yes"}})
		if actual, _ := f.runScript("env"); strings.Contains(actual, "the-server-key") || !strings.Contains(actual, "ADDED=yes") {
			t.Errorf("the environment is\n%s", actual)
		}
	}
}

func TestNetworkIsDisabledByDefault(t *testing.T) {
	setMinimalPath(t)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	connect := fmt.Sprintf("echo >/dev/tcp/127.0.0.1/%d && echo connected", listener.Addr().(*net.TCPAddr).Port)
	f := newFixture(t, Settings{})
	f.assertFails(connect)
	f.command.AllowNetwork = true
	f.assertOutput(connect, "connected\n")
	f.command.AllowNetwork = false
	f.assertFails(connect)
}

func TestLoopbackNetworkIsSharedOnlyWithinRun(t *testing.T) {
	setMinimalPath(t)
	f, other := newFixture(t, Settings{}), newFixture(t, Settings{})
	if !f.sandbox.SharesLocalhost() {
		t.Skip("nsenter cannot be used here")
	}
	ctx, stop := context.WithCancel(t.Context())
	listening, ended := make(chan struct{}), make(chan struct{})
	server := Command{
		Script:    `perl -MIO::Socket::INET -e '$|=1; $s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:8080", Listen => 5); print "up"; sleep 600'`,
		Workspace: f.command.Workspace, Output: writerFunc(func([]byte) { close(listening) }),
	}
	go func() {
		defer close(ended)
		_, _ = f.environment.Run(ctx, server)
	}()
	<-listening
	const connect = "echo >/dev/tcp/127.0.0.1/8080 && echo connected"
	f.assertOutput(connect, "connected\n")
	other.assertFails(connect)
	stop()
	<-ended
}

func TestDaemonIsKilledWhenCommandExits(t *testing.T) {
	setMinimalPath(t)
	f := newFixture(t, Settings{})
	f.assertOutput("mkfifo up; setsid flock lock sh -c 'echo >up; exec sleep 600' >/dev/null 2>&1 & cat up", "\n")
	f.assertOutput("flock -w 30 lock echo free", "free\n")
}

func TestBrokenBubblewrapIsReported(t *testing.T) {
	setMinimalPath(t)
	broken := writeExecutable(t, filepath.Join(t.TempDir(), "bwrap"), "#!/bin/sh\necho no user namespaces >&2; exit 1\n")
	for program, expected := range map[string]string{broken: "no user namespaces", "no-such-program": "not installed"} {
		f := newFixture(t, Settings{Bubblewrap: program})
		if probeErr := f.sandbox.ProbeError(); probeErr == nil || !strings.Contains(probeErr.Error(), expected) {
			t.Errorf("the probe error of %s is %v, expected %q", program, probeErr, expected)
		}
		writeExecutable(t, filepath.Join(f.command.Workspace, "hooks/pre-commit"), "#!/bin/sh\necho hook ran\n")
		f.assertOutput("git init -q 2>/dev/null; git config core.hooksPath hooks; git -c user.name=a -c user.email=a@b commit -qm a --allow-empty && echo done", "done\n")
	}
}
