package gitsync_test

import (
	"testing"

	"squadwatch/server/platform/atomicfile/atomicfiletest"
	"squadwatch/server/workspace/gitrepo/gitrepotest"
)

func TestFailedApplyKeepsOldFiles(t *testing.T) {
	// The large file compresses well, so only its copy in the work tree exceeds the file size limit.
	f := gitrepotest.NewSerial(t, "echo 1 >a; echo 1 >deleted; yes 0123456789012345678901234567890123456789 | head -n 40000 >large; commit first")
	f.RunInWorkspace("echo 2 >a; rm deleted; echo end >>large")
	before := f.RunScript(f.RepositoryDir, gitrepotest.ChecksumAllFiles+"; ls -A")
	atomicfiletest.LimitFileSize(t, func() {
		if _, err := f.ApplyRun("run"); err == nil {
			t.Error("Apply succeeded above the file size limit")
		}
	})
	f.AssertEqual(f.RunScript(f.RepositoryDir, gitrepotest.ChecksumAllFiles+"; ls -A"), before)
}

func TestApplyKeepsPermissions(t *testing.T) {
	f := gitrepotest.New(t, "echo 1 >private; echo 1 >script; chmod 600 private; chmod 640 script; commit first")
	f.RunInWorkspace("echo 2 >private; chmod +x script")
	_, err := f.ApplyRun("run")
	f.RequireNoError(err)
	f.AssertEqual(f.RunScript(f.RepositoryDir, "find private -perm 600; find script -perm 750; cat private; ls -A"), "private\nscript\n2\n.git\nprivate\nscript\n")
}
