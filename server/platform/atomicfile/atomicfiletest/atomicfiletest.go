// Package atomicfiletest makes writes fail partway, as they do on a full disk.
package atomicfiletest

import (
	"syscall"
	"testing"
)

// MaxFileSize is the offset in bytes at which writes fail inside LimitFileSize.
const MaxFileSize = 1 << 20

// LimitFileSize calls action with RLIMIT_FSIZE set to MaxFileSize.
// The limit applies to the whole process, so t must not be parallel.
func LimitFileSize(t *testing.T, action func()) {
	t.Helper()
	var original syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original); err != nil {
		t.Fatal(err)
	}
	setLimit := func(limit syscall.Rlimit) {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
			t.Fatal(err)
		}
	}
	setLimit(syscall.Rlimit{Cur: MaxFileSize, Max: original.Max})
	defer setLimit(original)
	action()
}
