package doctor

import (
	"os"
	"strings"
)

const appArmorSysctlPath = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"

// getSandboxFix returns the fix for an unavailable sandbox. It names AppArmor if the file sysctlPath contains 1.
func getSandboxFix(sysctlPath string) string {
	fix := "On Linux, install bubblewrap and allow user namespaces. "
	if value, err := os.ReadFile(sysctlPath); err == nil && strings.TrimSpace(string(value)) == "1" {
		fix += "AppArmor restricts them here (kernel.apparmor_restrict_unprivileged_userns=1, the default on Ubuntu 24.04). " +
			"Write `abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }` to /etc/apparmor.d/bwrap " +
			"and run `sudo apparmor_parser -r /etc/apparmor.d/bwrap`. "
	}
	return fix + "Until then, each shell command waits for approval."
}
