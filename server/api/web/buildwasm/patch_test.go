package main

import (
	"errors"
	"go/build"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

func TestPatchRemovesHTTPImportAndRejectsChangedSource(t *testing.T) {
	t.Chdir("../../../..")
	workDir := t.TempDir()
	if _, err := createPatchedGoApp(workDir); err != nil {
		t.Fatal(err)
	}
	patchedDir, buildContext := filepath.Join(workDir, "go-app"), build.Default
	buildContext.GOOS, buildContext.GOARCH = "js", "wasm"
	appPackage, err := buildContext.ImportDir(filepath.Join(patchedDir, "pkg", "app"), 0)
	if err != nil {
		t.Fatal(err)
	}
	if slices.Contains(appPackage.Imports, "net/http") {
		t.Errorf("the patched package imports net/http at %v", appPackage.ImportPos["net/http"])
	}
	if err := applyPatch(patchedDir, goAppPatch); !errors.Is(err, &gitdiff.Conflict{}) {
		t.Errorf("applying the patch twice returned %v, expected a conflict", err)
	}
}
