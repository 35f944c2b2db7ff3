package embeddedpg

import (
	"net"
	"testing"
)

func TestStartRetriesWhenPortIsInUse(t *testing.T) {
	t.Parallel()
	otherListener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer otherListener.Close()
	callCount := 0
	server, err := startServer(t.Context(), t.TempDir(), func() (string, error) {
		if callCount++; callCount > 1 {
			return findFreePort()
		}
		_, port, err := net.SplitHostPort(otherListener.Addr().String())
		return port, err
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if server.Stop(); callCount < 2 {
		t.Error("it started on the taken port")
	}
}
