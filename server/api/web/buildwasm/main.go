// Command buildwasm compiles the app and writes it, compressed, to the directory that
// package web embeds. Run it from the repository root.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/andybalholm/brotli"
)

const outputDir = "server/api/web/dist"

// The default is the lowest Brotli level that keeps app.wasm within its size limit.
var brotliQuality = flag.Int("quality", 10, "Brotli `level`, 0 to 11; a low one makes development builds faster")

func main() {
	flag.Parse()
	if err := buildApp(); err != nil {
		fmt.Fprintln(os.Stderr, "buildwasm:", err)
		os.Exit(1)
	}
}

func buildApp() error {
	// The path of workDir is compiled into the WASM, so it is constant. Go's package patterns skip names that start with a dot.
	workDir := filepath.Join("bin", ".wasm")
	if err := os.RemoveAll(workDir); err != nil {
		return err
	}
	defer os.RemoveAll(workDir)
	modFile, err := createPatchedGoApp(workDir)
	if err != nil {
		return err
	}
	// wasmPath is not deleted, so that go build skips linking when no input has changed.
	wasmPath := filepath.Join("bin", "app.wasm")
	if _, err := runGoCommand("build", "-modfile", modFile, "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", wasmPath, "./wasm"); err != nil {
		return err
	}
	goRoot, err := runGoCommand("env", "GOROOT")
	if err != nil {
		return err
	}
	return errors.Join(compressFile(wasmPath), compressFile(filepath.Join(goRoot, "lib", "wasm", "wasm_exec.js")))
}

// runGoCommand runs the go tool with GOOS=js and GOARCH=wasm, and returns its trimmed standard output.
func runGoCommand(args ...string) (string, error) {
	command := exec.Command("go", args...)
	command.Env, command.Stderr = append(os.Environ(), "GOOS=js", "GOARCH=wasm"), os.Stderr
	output, err := command.Output()
	return strings.TrimSpace(string(output)), err
}

// compressFile writes sourcePath to outputDir with Brotli, unless the stored checksum and level are unchanged.
func compressFile(sourcePath string) error {
	content, err := os.ReadFile(sourcePath)
	if err != nil {
		return err
	}
	targetPath, checksumPath := filepath.Join(outputDir, filepath.Base(sourcePath)+".br"), filepath.Join(outputDir, "."+filepath.Base(sourcePath)+".sum")
	checksum := fmt.Sprintf("%x %d", sha256.Sum256(content), *brotliQuality)
	if storedChecksum, _ := os.ReadFile(checksumPath); fileExists(targetPath) && string(storedChecksum) == checksum {
		return nil
	}
	var compressed bytes.Buffer
	writer := brotli.NewWriterOptions(&compressed, brotli.WriterOptions{Quality: *brotliQuality, LGWin: 24})
	_, err = writer.Write(content)
	if err = errors.Join(err, writer.Close()); err != nil {
		return err
	}
	if err := os.WriteFile(targetPath, compressed.Bytes(), 0o644); err != nil {
		return err
	}
	return os.WriteFile(checksumPath, []byte(checksum), 0o644)
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
