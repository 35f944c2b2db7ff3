// Package harness runs the real binary for tests: nodes, commands, API calls and
// a browser. Whatever it starts ends with the test, and whatever goes wrong
// fails the test, so call it from the test's own goroutine.
//
//	node := harness.Start(t, harness.Options{Model: llmtest.New(t, llmtest.Turns(llmtest.Reply{Text: "Done."}))})
//	run := node.AwaitEnd(node.StartRun("solo", "Say that you are done")).Run
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

// DefaultTimeout bounds every wait. It is long because machines are sometimes busy; tests wait for signals, not for it.
const DefaultTimeout = 90 * time.Second

var findModuleRoot = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(module))), err
})

// GetModuleRoot returns the top of the checkout.
func GetModuleRoot(t testing.TB) string {
	t.Helper()
	dir, err := findModuleRoot()
	requireNoError(t, err)
	return dir
}

// newMakeOnce runs a make target once per process, and one process at a time.
func newMakeOnce(target string) func() error {
	return sync.OnceValue(func() error {
		dir, err := findModuleRoot()
		if err != nil {
			return err
		}
		lock := flock.New(filepath.Join(dir, "Makefile"))
		if err := lock.Lock(); err != nil {
			return err
		}
		defer lock.Close()
		if output, err := exec.Command("make", "-C", dir, target).CombinedOutput(); err != nil {
			return fmt.Errorf("make %s: %w\n%s", target, err, output)
		}
		return nil
	})
}

var makeBinary, makeNodeModules = newMakeOnce("build"), newMakeOnce("node-modules")

// GetBinaryPath returns the path of the program, freshly built unless SQUADWATCH_TEST_BINARY names one.
func GetBinaryPath(t testing.TB) string {
	t.Helper()
	if configuredPath := os.Getenv("SQUADWATCH_TEST_BINARY"); configuredPath != "" {
		return configuredPath
	}
	requireNoError(t, makeBinary())
	return filepath.Join(GetModuleRoot(t), "bin", "squadwatch")
}

// GetNodeModulesDir returns the directory of the npm packages in server/test/e2e/package.json,
// installing them if need be. Their programs are in its .bin.
func GetNodeModulesDir(t testing.TB) string {
	t.Helper()
	requireNoError(t, makeNodeModules())
	return filepath.Join(GetModuleRoot(t), "server", "test", "e2e", "node_modules")
}

// WriteFiles writes texts by their paths below dir, and returns dir.
func WriteFiles(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		requireNoError(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return dir
}

// WaitUntil waits for a condition that gives no signal.
func WaitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(DefaultTimeout); !condition(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", description)
		}
	}
}

// ReceiveValue waits for a value or a close.
func ReceiveValue[T any](t testing.TB, description string, signal <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-signal:
	case <-time.After(DefaultTimeout):
		t.Fatalf("timed out waiting for %s", description)
	}
	return value
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
