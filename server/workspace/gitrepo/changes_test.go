package gitrepo_test

import (
	"fmt"
	"strings"
	"testing"

	"squadwatch/server/platform/pagination"
	"squadwatch/server/workspace/gitrepo"
	"squadwatch/server/workspace/gitrepo/gitrepotest"
)

func listChanges(f *gitrepotest.Fixture, onlyPath string, page pagination.Page) gitrepo.ChangeList {
	f.Helper()
	list, err := f.Store.ListChanges(f.Context(), "run", onlyPath, page)
	f.RequireNoError(err)
	return list
}

func TestListChangesCountsAllFilesOfALargeDiff(t *testing.T) {
	f := gitrepotest.New(t, "echo 1 >a; commit first")
	f.RunInWorkspace("echo 2 >a; seq 400000 >b; seq 60000 >c; for i in $(seq 602); do echo $i >f$i; done")
	first := listChanges(f, "", pagination.Page{First: 500})
	second := listChanges(f, "", pagination.Page{First: 500, After: first.EndCursor})
	f.AssertEqual(fmt.Sprint(first.FileCount, first.AddedLines, first.RemovedLines, first.HasNextPage, second.HasNextPage), "605 460603 1 true false")
	var paths, omittedPaths []string
	for _, changed := range append(first.Nodes, second.Nodes...) {
		if paths = append(paths, changed.Path); changed.Diff == "" {
			omittedPaths = append(omittedPaths, changed.Path)
		}
	}
	f.AssertEqual(fmt.Sprint(omittedPaths), "[b c]")
	if only := listChanges(f, "c", pagination.Page{First: 1}).Nodes; len(only) != 1 || !strings.HasSuffix(only[0].Diff, "\n+60000\n") {
		t.Errorf("the page for path c has %d files, or an incomplete diff", len(only))
	}
	applied, err := f.ApplyRun("run")
	f.RequireNoError(err)
	f.AssertEqual(fmt.Sprint(paths), fmt.Sprint(applied.Files))
}

func TestListChangesReportsExactPaths(t *testing.T) {
	f := gitrepotest.New(t, "seq 9 >old; echo 1 >link; commit first")
	f.AssertEqual(fmt.Sprint(listChanges(f, "", pagination.Page{First: 9}).FileCount), "0")
	f.RunInWorkspace(`mkdir 'plan b'; echo 'diff --git a/x b/x' >'plan b/notes.txt'; mv old 'plan b/新 "x"'; rm link; ln -s old link
		printf '\0' >:binary; echo last >"$(printf 'z\t\nz')"`)
	expected := []struct{ summary, diffSuffix string }{
		{`":binary" "" 0 0 true`, "differ\n"},
		{`"link" "" 1 1 false`, "+old\n\\ No newline at end of file\n"},
		{`"plan b/notes.txt" "" 1 0 false`, "+diff --git a/x b/x\n"},
		{`"plan b/新 \"x\"" "old" 0 0 false`, `\"x\""` + "\n"},
		{`"z\t\nz" "" 1 0 false`, "+last\n"},
	}
	files := listChanges(f, "", pagination.Page{First: 9}).Nodes
	if len(files) != len(expected) {
		t.Fatalf("the files are %+v", files)
	}
	for index, changed := range files {
		f.AssertEqual(fmt.Sprintf("%q %q %d %d %t", changed.Path, changed.PreviousPath, changed.AddedLines, changed.RemovedLines, changed.IsBinary), expected[index].summary)
		if !strings.HasPrefix(changed.Diff, "diff --git ") || !strings.HasSuffix(changed.Diff, expected[index].diffSuffix) {
			t.Errorf("the diff of %q is\n%s", changed.Path, changed.Diff)
		}
	}
}
