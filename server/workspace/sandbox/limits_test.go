package sandbox

import (
	"os"
	"strings"
	"testing"
)

func TestExceededLimitNamesItsSetting(t *testing.T) {
	setMinimalPath(t)
	for _, c := range []struct {
		limits           Limits
		script, expected string
	}{
		{Limits{MemoryMiB: 16}, "dd if=/dev/zero of=/dev/null bs=32M count=1", "memory_mib (16)"},
		{Limits{ProcessCount: 8}, "exec sh -c 'for i in 1 2 3 4 5 6 7 8 9 10; do sleep 1 & done'", "processes (8)"},
		{Limits{FileSizeMiB: 1}, "head -c 2M /dev/zero >file", "file_size_mib (1)"},
		{Limits{TempMiB: 1}, "head -c 2M /dev/zero >/tmp/file", "temp_mib (1)"},
		{Limits{TempMiB: 1}, "head -c 2M /dev/zero >/dev/shm/file", "temp_mib (1)"},
	} {
		if c.limits.ProcessCount > 0 && os.Getuid() == 0 {
			t.Log("RLIMIT_NPROC does not apply to root")
			continue
		}
		if output, ok := newFixture(t, Settings{Limits: c.limits}).runScript(c.script); ok || !strings.Contains(output, "shell.limits."+c.expected) {
			t.Errorf("%s: success = %t, output = %q, expected a failure that names %s", c.script, ok, output, c.expected)
		}
		if output, ok := newFixture(t, Settings{}).runScript(c.script); !ok {
			t.Errorf("%s failed with the default limits: %s", c.script, output)
		}
	}
}

func TestNegativeLimitIsRejected(t *testing.T) {
	if err := (Settings{Limits: Limits{TempMiB: -1}}).Validate(); err == nil || !strings.Contains(err.Error(), "limits.temp_mib") {
		t.Errorf("Validate() = %v, expected an error that names limits.temp_mib", err)
	}
}
