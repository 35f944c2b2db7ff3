package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"squadwatch/server/platform/process"
)

// A loopbackNetwork is a network namespace with only a loopback interface. A run's commands share it, so that one can
// connect to a server that another started. It exists while its namespace files are open.
type loopbackNetwork struct{ userNamespace, netNamespace *os.File }

// newLoopbackNetwork creates the namespaces with a bubblewrap process, and opens them before terminating it.
func (s *Sandbox) newLoopbackNetwork(ctx context.Context) (*loopbackNetwork, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var l loopbackNetwork
	namespaceErr := errors.New("bubblewrap exited without creating a network namespace")
	_, err := process.Run(ctx, process.Spec{
		Args: []string{s.settings.Bubblewrap, "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "/bin/sh", "-c", "echo $$; exec sleep 60"},
		Dir:  "/", Env: []string{"PATH=" + os.Getenv("PATH")},
		Stderr: io.Discard,
		Stdout: writerFunc(func(pid []byte) {
			defer cancel()
			namespaces := "/proc/" + strings.TrimSpace(string(pid)) + "/ns/"
			var errUser, errNet error
			l.userNamespace, errUser = os.Open(namespaces + "user")
			l.netNamespace, errNet = os.Open(namespaces + "net")
			namespaceErr = errors.Join(errUser, errNet)
		}),
	})
	if err := errors.Join(err, namespaceErr); err != nil {
		l.close()
		return nil, err
	}
	return &l, nil
}

// wrapCommand returns a command line that runs the command line bubblewrap in the namespaces of l.
func (l *loopbackNetwork) wrapCommand(nsenter string, bubblewrap []string) []string {
	getProcPath := func(file *os.File) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), file.Fd()) }
	args := []string{nsenter, "--preserve-credentials", "--user=" + getProcPath(l.userNamespace), "--net=" + getProcPath(l.netNamespace), "--"}
	return append(append(args, bubblewrap...), "--share-net")
}

func (l *loopbackNetwork) close() {
	_, _ = l.userNamespace.Close(), l.netNamespace.Close() // Closing a nil file is harmless.
}

type writerFunc func(p []byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}
