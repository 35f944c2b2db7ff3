package discovery_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"squadwatch/server/platform/discovery"
)

func TestClientsFindOnlyRunningServers(t *testing.T) {
	base := t.TempDir()
	t.Setenv("XDG_DATA_HOME", base)
	older, newer := discovery.Server{URL: "older"}, discovery.Server{URL: "newer"}
	var unregister func()
	for _, server := range []discovery.Server{older, newer} {
		var err error
		if unregister, err = discovery.Register(server); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(unregister)
	}
	if err := os.WriteFile(filepath.Join(base, "squadwatch", "servers", "9-killed.json"), []byte(`{"url":"killed"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if found := discovery.ListServers(); !slices.Equal(found, []discovery.Server{newer, older}) {
		t.Errorf("found %v", found)
	}
	unregister()
	if found := discovery.ListServers(); !slices.Equal(found, []discovery.Server{older}) {
		t.Errorf("after one stopped, found %v", found)
	}
}
