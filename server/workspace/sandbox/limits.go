package sandbox

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
)

const (
	mebibyte      = 1 << 20
	maxLimitValue = 1 << 30
	maxTailBytes  = 64 << 10
	prlimitPath   = "/usr/bin/prlimit"
)

// Limits are the resource limits of a sandboxed command. A zero field selects its default.
type Limits struct {
	// MemoryMiB bounds the private writable memory of each process.
	MemoryMiB int64 `yaml:"memory_mib"`
	// ProcessCount bounds the command's processes and threads.
	ProcessCount int64 `yaml:"processes"`
	// FileSizeMiB bounds the size of each written file.
	FileSizeMiB int64 `yaml:"file_size_mib"`
	// TempMiB bounds each tmpfs, such as /tmp and /dev/shm.
	TempMiB int64 `yaml:"temp_mib"`
}

func (l Limits) validate() error {
	for _, limit := range l.listLimits() {
		if limit.value < 0 || limit.value > maxLimitValue {
			return fmt.Errorf("limits.%s (%d) must be between 0 and %d", limit.setting, limit.value, maxLimitValue)
		}
	}
	return nil
}

func (l Limits) applyDefaults() Limits {
	return Limits{cmp.Or(l.MemoryMiB, 4096), cmp.Or(l.ProcessCount, 2048), cmp.Or(l.FileSizeMiB, 4096), cmp.Or(l.TempMiB, 1024)}
}

// A resourceLimit is a setting, its value, and the lowercase error messages that programs print when they reach it.
type resourceLimit struct {
	setting       string
	value         int64
	errorMessages []string
}

func (l Limits) listLimits() []resourceLimit {
	return []resourceLimit{
		{"memory_mib", l.MemoryMiB, []string{"out of memory", "cannot allocate", "memory exhausted", "memoryerror", "bad_alloc", "allocation failed"}},
		{"processes", l.ProcessCount, []string{"fork: retry", "fork: resource", "cannot fork", "can't fork", "failed to create new os thread", "can't start new thread", "pthread_create"}},
		{"file_size_mib", l.FileSizeMiB, []string{"file size limit exceeded", "file too large"}},
		{"temp_mib", l.TempMiB, []string{"no space left on device"}},
	}
}

// buildPrlimitArgs returns a command line prefix that sets the rlimits, or nil if prlimit is not installed. It must run
// inside the sandbox, so that RLIMIT_NPROC counts only the processes of the command's user namespace.
func (l Limits) buildPrlimitArgs() []string {
	if _, err := os.Stat(prlimitPath); err != nil {
		return nil
	}
	// An unprivileged process cannot raise an inherited hard limit.
	formatOption := func(name string, resource int, value int64) string {
		var inherited syscall.Rlimit
		if syscall.Getrlimit(resource, &inherited) == nil {
			return fmt.Sprintf("--%s=%d", name, min(uint64(value), inherited.Max))
		}
		return fmt.Sprintf("--%s=%d", name, value)
	}
	const rlimitNproc = 6 // Linux's RLIMIT_NPROC, which package syscall does not define.
	return []string{
		prlimitPath, "--core=0", formatOption("data", syscall.RLIMIT_DATA, l.MemoryMiB*mebibyte),
		formatOption("nproc", rlimitNproc, l.ProcessCount), formatOption("fsize", syscall.RLIMIT_FSIZE, l.FileSizeMiB*mebibyte), "--",
	}
}

// addTmpfsSizes returns the command line bubblewrap with a size for each tmpfs.
func (l Limits) addTmpfsSizes(bubblewrap []string) []string {
	var args []string
	for _, arg := range bubblewrap {
		if arg == "--tmpfs" {
			args = append(args, "--size", fmt.Sprint(l.TempMiB*mebibyte))
		}
		args = append(args, arg)
	}
	return args
}

// formatLimitMessages names each limit that a command's exitCode or output indicates. The kernel does not report which
// limit was reached.
func (l Limits) formatLimitMessages(exitCode int, output string) string {
	output = strings.ToLower(output)
	if exitCode == 128+int(syscall.SIGXFSZ) {
		output += "\nfile size limit exceeded"
	}
	var messages strings.Builder
	for _, limit := range l.listLimits() {
		if slices.ContainsFunc(limit.errorMessages, func(message string) bool { return strings.Contains(output, message) }) {
			fmt.Fprintf(&messages, "\n[The command may have reached shell.limits.%s (%d), set in config.yaml.]\n", limit.setting, limit.value)
		}
	}
	return messages.String()
}

// A tailWriter forwards writes to output and retains the last maxTailBytes.
type tailWriter struct {
	output io.Writer
	tail   []byte
}

func (w *tailWriter) Write(p []byte) (int, error) {
	w.tail = append(w.tail, p...)
	w.tail = w.tail[max(0, len(w.tail)-maxTailBytes):]
	return w.output.Write(p)
}
