package doctor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSandboxFixNamesAppArmorOnlyIfRestricted(t *testing.T) {
	sysctlPath := filepath.Join(t.TempDir(), "sysctl")
	for value, expected := range map[string]bool{"1\n": true, "0\n": false} {
		if err := os.WriteFile(sysctlPath, []byte(value), 0o600); err != nil {
			t.Fatal(err)
		}
		if fix := getSandboxFix(sysctlPath); strings.Contains(fix, "AppArmor") != expected {
			t.Errorf("sysctl value %q: fix = %q, expected AppArmor: %t", value, fix, expected)
		}
	}
}
