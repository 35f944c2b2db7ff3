package gitsync_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"squadwatch/server/cli/gitsync"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/workspace/gitrepo/gitrepotest"
	"squadwatch/shared/errorcode"
)

// checksumWorkTree is a script that prints the checksums, execute bits and symlink targets of the files outside .git.
const checksumWorkTree = "find . -name .git -prune -o -type f -exec cksum {} + -perm -u+x -print -o -type l -print -exec readlink {} ';' | sort"

func TestUnusualRepositoriesAreCopied(t *testing.T) {
	for name, c := range map[string]struct{ script, checkScript, expected string }{
		"no commit": {"echo 1 >a", "git status --short", "?? a\n"},
		"detached":  {"echo 1 >a; commit first; git checkout -q --detach", "git log --format=%s%d", "first (HEAD, trunk)\n"},
		"shallow":   {"echo 1 >a; commit first; echo 2 >a; commit second; git clone -q --depth 1 file://$PWD c; rm -rf .git; mv c/.git .; rm -r c", "git log --format=%s", "second\n"},
		"sha256":    {"rm -rf .git; git init -q -b trunk --object-format=sha256; echo 1 >a; commit first", "git log --format=%s", "first\n"},
		"nested":    {"git init -q -b trunk sub; cd sub; echo no >.gitignore; echo 1 >no; echo 1 >a; commit first; cd ..; commit outer 2>/dev/null", "ls -A sub", ".gitignore\na\n"},
	} {
		t.Run(name, func(t *testing.T) {
			f := gitrepotest.New(t, c.script)
			f.AssertEqual(f.RunInWorkspace(c.checkScript), c.expected)
			f.RunInWorkspace("mkdir -p sub; echo changed >sub/a")
			_, err := f.ApplyRun("run")
			f.RequireNoError(err)
			f.AssertEqual(f.RunScript(f.RepositoryDir, "cat sub/a"), "changed\n")
		})
	}
}

func TestApplyReproducesEveryKindOfChange(t *testing.T) {
	f := gitrepotest.New(t, `git config core.autocrlf true; git config core.safecrlf false; git config apply.whitespace fix; echo '* text=auto' >.gitattributes
		printf '\357\273\277a\r\nb\r\n' >crlf; seq 100 >moved; echo 1 >gone; echo 1 >script; mkdir dir; echo 1 >dir/a; echo 1 >file; commit first; echo mine >untracked`)
	f.RunInWorkspace(`printf 'c \r\n' >>crlf; mv moved '新 "name"'; rm gone; chmod +x script; rm -r dir; ln -s script dir; rm file; mkdir file; echo 1 >file/a
		printf '\0\1\377' >binary; : >empty; printf 'caf\351' >latin1; echo more >>untracked; git init -q -b trunk nested; echo 1 >nested/a`)
	index := f.RunScript(f.RepositoryDir, "cksum .git/index")
	applied, err := f.ApplyRun("run")
	f.RequireNoError(err)
	f.AssertEqual(f.RunScript(f.RepositoryDir, checksumWorkTree), f.RunInWorkspace(checksumWorkTree))
	f.AssertEqual(f.RunScript(f.RepositoryDir, "cksum .git/index"), index)
	if secondResult, err := f.ApplyRun("run"); err != nil || applied.AlreadyApplied || !secondResult.AlreadyApplied || len(applied.Files) != 14 {
		t.Errorf("applied %+v, and then %+v, %v", applied, secondResult, err)
	}
}

func TestConflictLeavesWorkTreeUnchanged(t *testing.T) {
	f := gitrepotest.New(t, "seq 50 >a; seq 50 >z; commit first")
	f.RunInWorkspace("echo theirs >>a; echo theirs >>z; echo new >new")
	f.RunScript(f.RepositoryDir, "echo mine >>z")
	before := f.RunScript(f.RepositoryDir, gitrepotest.ChecksumAllFiles)
	if _, err := f.ApplyRun("run"); !apperror.HasCode(err, errorcode.Conflict) || !strings.Contains(err.Error(), "z: you changed the same lines") {
		t.Errorf("got %v", err)
	}
	f.AssertEqual(f.RunScript(f.RepositoryDir, gitrepotest.ChecksumAllFiles), before)

	f.RunScript(f.RepositoryDir, "(echo mine; seq 50) >z")
	_, err := f.ApplyRun("run")
	f.RequireNoError(err)
	f.AssertEqual(f.RunScript(f.RepositoryDir, "head -n 1 z; tail -n 1 z"), "mine\ntheirs\n")

	f.RunScript(f.RepositoryDir, "rm -rf .git; git init -q -b trunk")
	if _, err := f.ApplyRun("run"); err == nil || !strings.Contains(err.Error(), "not the repository") {
		t.Errorf("in another repository, got %v", err)
	}
}

func TestApplyMergesAdjacentLocalEdits(t *testing.T) {
	f := gitrepotest.New(t, "seq 9 >a; seq 20 >moved; echo 1 >gone; commit first; echo uncommitted >>a")
	f.RunInWorkspace("sed s/2/two/ a >b; mv b a; mv moved there; rm gone; echo 1 >new")
	f.RunScript(f.RepositoryDir, "sed s/4/four/ a >b; mv b a; echo mine >>moved")
	_, err := f.ApplyRun("run")
	f.RequireNoError(err)
	f.AssertEqual(f.RunScript(f.RepositoryDir, "head -n 4 a; tail -n 1 there; ls"), "1\ntwo\n3\nfour\nmine\na\nnew\nthere\n")
	if secondResult, err := f.ApplyRun("run"); err != nil || !secondResult.AlreadyApplied {
		t.Errorf("a second time: %+v, %v", secondResult, err)
	}

	f.RequireNoError(os.CopyFS(f.GetWorkspacePath("next"), os.DirFS(f.GetWorkspacePath("run"))))
	_, err = f.Store.InheritSnapshot("run", "next")
	f.RequireNoError(err)
	f.RunScript(f.GetWorkspacePath("next"), "sed s/two/TWO/ a >b; mv b a; echo 2 >new")
	_, err = f.ApplyRun("next")
	f.RequireNoError(err)
	f.AssertEqual(f.RunScript(f.RepositoryDir, "head -n 4 a; cat new"), "1\nTWO\n3\nfour\n2\n")
}

func TestHunkIsNotAppliedToIdenticalContext(t *testing.T) {
	f := gitrepotest.New(t, "(seq 9; seq 9) >a; commit first")
	f.RunInWorkspace("(seq 4; echo theirs; seq 6 9; seq 9) >a")
	f.RunScript(f.RepositoryDir, "(seq 4; echo mine; seq 6 9; seq 9) >a")
	if _, err := f.ApplyRun("run"); !apperror.HasCode(err, errorcode.Conflict) {
		t.Errorf("got %v, and the file\n%s", err, f.RunScript(f.RepositoryDir, "cat a"))
	}
}

func TestApplyIsIdempotentWithRepeatedContext(t *testing.T) {
	f := gitrepotest.New(t, "(seq 9; seq 9) >a; commit first")
	f.RunInWorkspace("(seq 4; echo five; seq 6 9; seq 9) >a")
	for range 2 {
		_, err := f.ApplyRun("run")
		f.RequireNoError(err)
	}
	f.AssertEqual(f.RunScript(f.RepositoryDir, "cat a"), f.RunInWorkspace("cat a"))
}

func TestFileDirectoryConflictLeavesWorkTreeUnchanged(t *testing.T) {
	for _, conflictScript := range []string{"mkdir y; echo mine >y/file", "echo mine >z"} {
		t.Run(conflictScript, func(t *testing.T) {
			f := gitrepotest.New(t, "echo 1 >a; echo 2 >gone; commit first")
			f.RunInWorkspace("echo 3 >a; rm gone; mkdir new z; echo 4 >new/file; echo 5 >y; echo 6 >z/file")
			const state = gitrepotest.ChecksumAllFiles + "; ls -R; find a -perm 600"
			before := f.RunScript(f.RepositoryDir, conflictScript+"; chmod 600 a; "+state)
			if _, err := f.ApplyRun("run"); !apperror.HasCode(err, errorcode.Conflict) {
				t.Errorf("got %v", err)
			}
			f.AssertEqual(f.RunScript(f.RepositoryDir, state), before)
		})
	}
}

func TestFollowUpAppliesWithOrWithoutPreviousRun(t *testing.T) {
	for _, order := range []string{"next", "run next"} {
		t.Run(order, func(t *testing.T) {
			f := gitrepotest.New(t, "echo 1 >a; commit first")
			f.RunInWorkspace("echo 2 >a; echo 2 >b; cp -R . ../next; echo 3 >../next/a")
			_, err := f.Store.InheritSnapshot("run", "next")
			f.RequireNoError(err)
			for id := range strings.FieldsSeq(order) {
				_, err := f.ApplyRun(id)
				f.RequireNoError(err)
			}
			f.AssertEqual(f.RunScript(f.RepositoryDir, "cat a b"), "3\n2\n")
		})
	}
}

func TestPackRejectsMissingDirectory(t *testing.T) {
	if err := gitsync.PackRepository(t.Context(), filepath.Join(t.TempDir(), "missing"), io.Discard); !apperror.HasCode(err, errorcode.Invalid) {
		t.Errorf("packing a missing directory returned %v", err)
	}
}
