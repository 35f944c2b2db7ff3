package main

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

const goAppModule = "github.com/maxence-charriere/go-app/v10"

// goAppPatch removes go-app's HTTP server, and with it the import of net/http.
//
//go:embed go-app.patch
var goAppPatch string

// createPatchedGoApp copies go-app into workDir, applies goAppPatch, and returns the path of a
// go.mod that uses the copy. A copy is required because Go rejects overlays in the module cache.
func createPatchedGoApp(workDir string) (modFile string, err error) {
	if _, err := runGoCommand("mod", "download", goAppModule); err != nil {
		return "", err
	}
	sourceDir, err := runGoCommand("list", "-m", "-f", "{{.Dir}}", goAppModule)
	if err != nil {
		return "", err
	}
	patchedDir, modFile := filepath.Join(workDir, "go-app"), filepath.Join(workDir, "go.mod")
	for _, packageDir := range []string{"pkg/app", "pkg/errors"} {
		if err := os.CopyFS(filepath.Join(patchedDir, packageDir), os.DirFS(filepath.Join(sourceDir, packageDir))); err != nil {
			return "", err
		}
	}
	replaceDirective := fmt.Sprintf("\nreplace %s => %q\n", goAppModule, "./"+filepath.ToSlash(patchedDir))
	return modFile, errors.Join(
		applyPatch(patchedDir, goAppPatch),
		copyFile(filepath.Join(sourceDir, "go.mod"), filepath.Join(patchedDir, "go.mod"), ""),
		copyFile("go.sum", filepath.Join(workDir, "go.sum"), ""),
		copyFile("go.mod", modFile, replaceDirective),
	)
}

// applyPatch applies patch, a Git diff that creates or modifies files, to the files under dir.
func applyPatch(dir, patch string) error {
	fileDiffs, _, err := gitdiff.Parse(strings.NewReader(patch))
	if err != nil {
		return fmt.Errorf("parsing the patch: %w", err)
	}
	for _, fileDiff := range fileDiffs {
		path := filepath.Join(dir, fileDiff.NewName)
		var original []byte
		if !fileDiff.IsNew {
			if original, err = os.ReadFile(path); err != nil {
				return err
			}
		}
		var patched bytes.Buffer
		if err := gitdiff.Apply(&patched, bytes.NewReader(original), fileDiff); err != nil {
			return fmt.Errorf("applying the patch to %s: %w", path, err)
		}
		if err := os.WriteFile(path, patched.Bytes(), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// copyFile writes the content of sourcePath, followed by suffix, to targetPath.
func copyFile(sourcePath, targetPath, suffix string) error {
	content, err := os.ReadFile(sourcePath)
	if err != nil {
		return err
	}
	return os.WriteFile(targetPath, append(content, suffix...), 0o644)
}
