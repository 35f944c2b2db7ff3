package faults

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/embeddedpg"
	"squadwatch/server/test/harness"
	"squadwatch/shared/errorcode"
)

const volumeBytes = 32 << 20

// mountVolume mounts a tmpfs in a private user namespace, which needs no privileges.
// It returns a path through which the owner of ownerPath can access it.
func mountVolume(t *testing.T, ownerPath string) string {
	var owner syscall.Stat_t
	requireNoError(t, syscall.Stat(ownerPath, &owner))
	cmd := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--mount", "sh", "-c",
		fmt.Sprintf("mount -t tmpfs -o size=%d,mode=700 tmpfs /tmp && echo mounted && exec cat", volumeBytes))
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = "/", &stderr
	setProcessOwner(cmd, owner)
	_, err := cmd.StdinPipe() // cat keeps the namespace alive until this pipe closes.
	requireNoError(t, err)
	stdout, err := cmd.StdoutPipe()
	requireNoError(t, err)
	if err := cmd.Start(); err != nil {
		t.Skipf("cannot run unshare: %v", err)
	}
	if !bufio.NewScanner(stdout).Scan() {
		err := cmd.Wait()
		t.Skipf("cannot mount a tmpfs in a user namespace: %v: %s", err, &stderr)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return fmt.Sprintf("/proc/%d/root/tmp", cmd.Process.Pid)
}

func TestNodeReportsFullDatabaseDiskAndRecovers(t *testing.T) {
	t.Parallel()
	clusterDirectory := t.TempDir()
	database, err := embeddedpg.Start(t.Context(), clusterDirectory, "fsync=off")
	requireNoError(t, err)
	t.Cleanup(database.Stop)
	volume := mountVolume(t, filepath.Join(clusterDirectory, "data"))
	admin := &cluster{t: t, database: database.URL}
	admin.execStatement(`create tablespace small location '` + volume + `'`)
	admin.execStatement(`create database small tablespace small`)
	node := harness.Start(t, harness.Options{DatabaseURL: strings.Replace(database.URL, "/postgres?", "/small?", 1)})
	runID := node.OpenRun("full disk")
	requireNoError(t, appendText(t.Context(), node, runID, "before"))

	fillerPath := filepath.Join(volume, "filler")
	fillVolume(t, fillerPath)
	var incompressible strings.Builder
	for range 2000 {
		incompressible.WriteString(rand.Text() + " ")
	}
	err = appendText(t.Context(), node, runID, incompressible.String())
	if !apperror.HasCode(err, errorcode.Unavailable) || !strings.Contains(err.Error(), "disk is full") {
		t.Fatalf("append error = %v, expected UNAVAILABLE that names the full disk", err)
	}
	// The failure must outlast two recovery probes, although no client writes.
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); time.Sleep(250 * time.Millisecond) {
		response := node.SendHTTP(http.MethodGet, "/healthz", "")
		if response.Status != http.StatusServiceUnavailable || !strings.Contains(response.Body, "disk is full") {
			t.Fatalf("/healthz = %d %s, expected 503 that names the full disk", response.Status, response.Body)
		}
	}
	node.Process.AwaitOutput("No space left on device")

	requireNoError(t, os.Remove(fillerPath))
	waitForHealth(t, node, http.StatusOK, "ok")
	requireNoError(t, appendText(t.Context(), node, runID, incompressible.String()))
}

// fillVolume writes path as the volume's owner, because the namespace maps no other user.
func fillVolume(t *testing.T, path string) {
	var owner syscall.Stat_t
	requireNoError(t, syscall.Stat(filepath.Dir(path), &owner))
	cmd := exec.CommandContext(t.Context(), "dd", "if=/dev/zero", "of="+path, "bs=1M", fmt.Sprint("count=", volumeBytes>>20))
	cmd.Env = []string{"LC_ALL=C"}
	setProcessOwner(cmd, owner)
	if output, err := cmd.CombinedOutput(); !strings.Contains(string(output), "No space left") {
		t.Fatalf("dd returned %v and %q, expected ENOSPC", err, output)
	}
}

func setProcessOwner(cmd *exec.Cmd, owner syscall.Stat_t) {
	if int(owner.Uid) != os.Getuid() {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}}
	}
}
