package gitrepo_test

import (
	"bytes"
	"strings"
	"testing"

	"squadwatch/server/cli/gitsync"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/workspace/gitrepo/gitrepotest"
	"squadwatch/shared/errorcode"
)

func TestPrepareCopiesHistoryAndUncommittedFilesButNotIgnoredFiles(t *testing.T) {
	f := gitrepotest.New(t, `printf '.env\nnode_modules\n*.log\n' >.gitignore; echo 1 >a; echo 1 >gone; echo {} >package.json
		echo 1 >kept.log; git add -f kept.log; commit first; git tag v1; echo 2 >a; commit second
		git remote add origin https://me:hunter2@example.com/repo
		echo 3 >a; rm gone; echo new >new; echo secret >.env; echo noise >noise.log
		mkdir -p node_modules/dep node_modules/.cache; echo code >node_modules/dep/index.js; echo secret >node_modules/.cache/bundle`)
	f.AssertEqual(f.RunInWorkspace("git log --format='%s%d'; git status --short; git remote; git fsck; ls -A . node_modules; cat a"),
		"second (HEAD -> trunk)\nfirst (tag: v1)\n M a\n D gone\n?? new\n"+
			".:\n.git\n.gitignore\na\nkept.log\nnew\nnode_modules\npackage.json\n\nnode_modules:\ndep\n3\n")
	f.AssertEqual(f.GetDiff(), "")
	var upload bytes.Buffer
	f.RequireNoError(gitsync.PackRepository(t.Context(), f.RepositoryDir, &upload))
	if err := f.Store.SaveUpload("session", &upload); !apperror.HasCode(err, errorcode.Conflict) {
		t.Errorf("a second upload returned %v", err)
	}
}

func TestDiffExcludesOutputsDependenciesAndIgnoredFiles(t *testing.T) {
	f := gitrepotest.New(t, `printf 'node_modules\nbuild\n' >.gitignore; echo {} >package.json; mkdir tasks node_modules; echo 1 >tasks/todo; echo 1 >node_modules/dep; commit first`)
	f.RunInWorkspace(`mkdir -p tasks/01_coder build; echo answer >tasks/01_coder/output.md; echo 1 >build/out; echo build >.gitignore; echo 2 >tasks/todo; mkfifo pipe; commit mine`)
	applied, err := f.ApplyRun("run")
	f.RequireNoError(err)
	f.AssertEqual(strings.Join(applied.Files, " "), ".gitignore tasks/todo")
	if diff := f.GetDiff(); !strings.Contains(diff, "+++ b/tasks/todo\n@@ -1 +1 @@\n-1\n+2\n") {
		t.Errorf("the diff is\n%s", diff)
	}
}

func TestUserExcludePatternsApplyToChanges(t *testing.T) {
	f := gitrepotest.New(t, `echo 1 >a; commit first; echo '*.pyc' >.git/mine; git config core.excludesFile "$PWD/.git/mine"
		mkdir -p .git/info; echo out >.git/info/exclude; echo mine >a.pyc`)
	f.AssertEqual(f.RunInWorkspace("echo 2 >a; echo built >a.pyc; echo built >out; git status --short"), " M a\n")
	applied, err := f.ApplyRun("run")
	f.RequireNoError(err)
	f.AssertEqual(strings.Join(applied.Files, " "), "a")
}

func TestWorkspaceHooksFiltersAndSymlinksAreIgnored(t *testing.T) {
	f := gitrepotest.New(t, "mkdir dir; echo 1 >dir/a; commit first")
	outside := t.TempDir()
	f.RunScript(outside, "echo outside-text >a")
	f.RunInWorkspace(`printf '#!/bin/sh\ntouch ` + outside + `/ran\n' >trap; chmod +x trap; git init -q -b trunk sub; echo 1 >sub/a
		for dir in . sub; do
			for key in core.fsmonitor filter.f.clean filter.f.smudge diff.f.textconv diff.external; do git -C $dir config $key $PWD/trap; done
			mkdir -p $dir/.git/hooks; cp trap $dir/.git/hooks/post-index-change; cp trap $dir/.git/hooks/reference-transaction
			echo '* filter=f diff=f' >$dir/.gitattributes
		done
		rm -r dir; ln -s ` + outside + ` dir`)
	if diff := f.GetDiff(); strings.Contains(diff, "outside-text") || !strings.Contains(diff, "b/sub/a") {
		t.Errorf("the diff is\n%s", diff)
	}
	_, err := f.ApplyRun("run")
	f.RequireNoError(err)
	f.AssertEqual(f.RunScript(outside, "ls"), "a\n")
	f.AssertEqual(f.RunScript(f.RepositoryDir, "ls -A sub; git config core.fsmonitor || :"), ".gitattributes\na\n")
}
