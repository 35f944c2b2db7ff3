package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"squadwatch/server/agent/tools/files"
	"squadwatch/server/agent/tools/tooltest"
	"squadwatch/server/workspace"
	"squadwatch/server/workspace/document/documenttest"
)

func newFixture(t *testing.T, contents map[string]string) *tooltest.Fixture {
	f := tooltest.New(t, contents)
	f.Tools = files.NewTools(workspace.Directory(f.Dir))
	return f
}

func TestReadRanges(t *testing.T) {
	f := newFixture(t, map[string]string{
		"a.txt": "one\ntwo\nthree\n", "empty": "", "p.html": "<b>x</b>",
		"r.docx": string(documenttest.BuildDOCX("first", "第二条\n保存五年", "last")),
	})
	f.AssertText("read_file", `{"path": "/workspace/a.txt"}`, "one\ntwo\nthree\n")
	f.AssertText("read_file", `{"path": "a.txt", "offset": 2, "limit": 1}`, "two\n(There is more: 3 lines in all. Go on with offset 3.)")
	f.AssertText("read_file", `{"path": "empty"}`, "(The file has no text.)")
	f.AssertText("read_file", `{"path": "p.html", "raw": true}`, "<b>x</b>")
	f.AssertText("read_file", `{"path": "r.docx", "pages": 3}`, "[page 3]\nlast\n")
	f.AssertText("read_file", `{"path": "r.docx", "pages": "2-9", "offset": 5}`, "[page 2]\n保存五年\n[page 3]\nlast\n")
	f.AssertError("read_file", `{"path": "r.docx", "pages": "4"}`, "within 1-3")
	f.AssertError("read_file", `{"path": "a.txt", "offset": 4}`, "past the end")
	f.AssertError("read_file", `{"path": "a.txt", "offset": "x"}`, "argument offset")
	f.AssertError("read_file", `{}`, "path is required")
	f.AssertError("read_file", `{"path": "b.txt"}`, "b.txt does not exist")
}

func TestContinuationNotesCoverLongFile(t *testing.T) {
	content := strings.Repeat("line\n", 20000) + strings.Repeat("长", 50000) + "\nend"
	f := newFixture(t, map[string]string{"long": content})
	continuationPattern := regexp.MustCompile(`\n\(There is more.* offset (\d+)(?: and column (\d+))?\.\)$`)
	var readText strings.Builder
	for input := `{"path": "long"}`; ; {
		text := f.CallTool("read_file", input).Text
		next := continuationPattern.FindStringSubmatch(text)
		if next == nil {
			readText.WriteString(text)
			break
		}
		readText.WriteString(strings.TrimSuffix(text, next[0]))
		if next[2] == "" {
			readText.WriteByte('\n')
			next[2] = "1"
		}
		input = fmt.Sprintf(`{"path": "long", "offset": %s, "column": %s}`, next[1], next[2])
	}
	if readText.String() != content {
		t.Errorf("read %d bytes of %d", readText.Len(), len(content))
	}
}

func TestWriteAndEdit(t *testing.T) {
	f := newFixture(t, map[string]string{"dos.txt": "\uFEFFa\r\nb\r\nb\r\n"})
	f.AssertText("write_file", `{"path": "new/x.md", "content": "old\n"}`, "Wrote 4 bytes to new/x.md.")
	edited := f.CallTool("edit_file", `{"path": "new/x.md", "old_text": "old", "new_text": "new"}`)
	if expected := "--- a/new/x.md\n+++ b/new/x.md\n@@ -1 +1 @@\n-old\n+new\n"; edited.LoggedText != expected {
		t.Errorf("logged %q", edited.LoggedText)
	}
	f.AssertError("write_file", `{"path": "new/x.md"}`, "content is required")
	f.AssertError("write_file", `{"path": "new/x.md/y", "content": ""}`, "needs a folder")
	f.AssertError("write_file", `{"path": "new", "content": ""}`, "is a folder")
	f.AssertText("read_file", `{"path": "new/x.md"}`, "new\n")

	f.AssertError("edit_file", `{"path": "dos.txt", "old_text": "b", "new_text": "c"}`, "occurs 2 times")
	f.AssertError("edit_file", `{"path": "dos.txt", "old_text": "z", "new_text": "c"}`, "does not occur")
	f.CallTool("edit_file", `{"path": "dos.txt", "old_text": "a\nb", "new_text": "a\nc\nb"}`)
	f.CallTool("edit_file", `{"path": "dos.txt", "old_text": "b", "new_text": "d", "replace_all": true}`)
	if data, _ := os.ReadFile(filepath.Join(f.Dir, "dos.txt")); string(data) != "\uFEFFa\r\nc\r\nd\r\nd\r\n" {
		t.Errorf("the file is now %q", data)
	}
}

func TestEditPreservesLineEndingsAndEncoding(t *testing.T) {
	for before, after := range map[string]string{
		"old\r\n":          "a\r\nb\r\n",
		"dos\r\nold":       "dos\r\na\r\nb",
		"dos\r\nold\nunix": "dos\r\na\nb\nunix",
		"caf\xe9 old":      "caf\xe9 a\nb",
	} {
		f := newFixture(t, map[string]string{"f": before})
		f.CallTool("edit_file", `{"path": "f", "old_text": "old", "new_text": "a\nb"}`)
		if data, _ := os.ReadFile(filepath.Join(f.Dir, "f")); string(data) != after {
			t.Errorf("%q became %q, expected %q", before, data, after)
		}
	}
	newFixture(t, map[string]string{"f": "\xFF\xFEx\x00=\x001\x00"}).AssertError("edit_file", `{"path": "f", "old_text": "1", "new_text": "20"}`, "is UTF-16")
}

func TestGrepReportsMatchInHTMLSourceOnly(t *testing.T) {
	f := newFixture(t, map[string]string{"p.html": `<p id="total">Sum</p>`})
	f.AssertText("grep", `{"pattern": "Sum"}`, "p.html:1: Sum\n")
	f.AssertText("grep", `{"pattern": "total"}`, "(Only the HTML source of p.html matches. Set raw to search that.)\n(No line matches.)")
	f.AssertText("grep", `{"pattern": "total", "raw": true}`, `p.html:1: <p id="total">Sum</p>`+"\n")
}

func TestGrepMatchesAcrossPDFLineBreak(t *testing.T) {
	f := newFixture(t, map[string]string{"r.pdf": string(documenttest.BuildPDF("Keep technical\nrecords safe.", "保存技术\n文档十年"))})
	f.AssertText("grep", `{"pattern": "technical records"}`, "r.pdf:2: [page 1] Keep technical records safe.\n")
	f.AssertText("grep", `{"pattern": "技术文档"}`, "r.pdf:5: [page 2] 保存技术文档十年\n")
	f.AssertText("grep", `{"pattern": "safe"}`, "r.pdf:3: [page 1] records safe.\n")
}

func TestListAndGrep(t *testing.T) {
	f := newFixture(t, map[string]string{
		"src/a.go": "x\r\nKeep it\r\n", "node_modules/m.js": "Keep", "blob": "Keep\x00\xff", "bad.docx": "?",
		"r.docx": string(documenttest.BuildDOCX("first", "keep 五年")),
	})
	f.AssertText("list_files", `{"path": "src"}`, "src/a.go (12 bytes)")
	if text := f.CallTool("list_files", `{}`).Text; !strings.Contains(text, "node_modules/ (not listed)\nr.docx") {
		t.Errorf("listed %q", text)
	}
	f.AssertText("grep", `{"pattern": "keep", "ignore_case": true}`,
		"(Not searched: bad.docx is broken, or is not a DOCX file)\nr.docx:4: [page 2] keep 五年\nsrc/a.go:2: Keep it\n")
	f.AssertText("grep", `{"pattern": "it$", "glob": "*.go"}`, "src/a.go:2: Keep it\n")
	f.AssertText("grep", `{"pattern": "Keep", "path": "node_modules"}`, "node_modules/m.js:1: Keep\n")
	f.AssertText("grep", `{"pattern": "page", "path": "r.docx"}`, "(No line matches.)")
	f.AssertError("grep", `{"pattern": "("}`, "missing closing")
}

func TestToolsRejectPathsOutsideWorkspace(t *testing.T) {
	f := newFixture(t, nil)
	outside := filepath.Join(filepath.Dir(f.Dir), "outside.txt")
	f.RequireNoError(os.WriteFile(outside, []byte("hidden"), 0o644))
	f.RequireNoError(os.Symlink(outside, filepath.Join(f.Dir, "absolute")))
	f.RequireNoError(os.Symlink("..", filepath.Join(f.Dir, "up")))
	f.RequireNoError(syscall.Mkfifo(filepath.Join(f.Dir, "pipe"), 0o644))

	for name, expectedError := range map[string]string{
		"../outside.txt": "outside the workspace", "absolute": "outside the workspace", "up/outside.txt": "outside the workspace",
		outside: "is absolute", "pipe": "not a regular file",
	} {
		input := fmt.Sprintf(`{"path": %q, "content": "x", "old_text": "hidden", "new_text": "x", "pattern": "."}`, name)
		for _, tool := range f.Tools {
			if name != "pipe" || strings.HasSuffix(tool.Name, "_file") {
				f.AssertError(tool.Name, input, expectedError)
			}
		}
	}
	f.AssertText("grep", `{"pattern": "."}`, "(No line matches.)")
	f.AssertText("list_files", `{"path": "pipe"}`, "(There are no files.)")
	if data, _ := os.ReadFile(outside); string(data) != "hidden" {
		t.Errorf("the file outside is now %q", data)
	}
}

func TestPrivateFilesAreLoggedByPathAndSize(t *testing.T) {
	f := newFixture(t, map[string]string{"sub/.env.local": "A=hush\nB=1\n", "Agents.MD": "hush", "open.txt": "hush"})
	f.RequireNoError(os.Symlink("sub/.env.local", filepath.Join(f.Dir, "alias")))
	for _, input := range []string{`{"path": "sub/.env.local"}`, `{"path": "alias"}`, `{"path": "./Agents.MD"}`} {
		if result := f.CallTool("read_file", input); !strings.Contains(result.Text, "hush") || !strings.Contains(result.LoggedText, "bytes; its text is not recorded") {
			t.Errorf("%s returned %+v", input, result)
		}
	}
	found := f.CallTool("grep", `{"pattern": "hush"}`)
	if strings.Count(found.Text, "hush") != 4 || strings.Count(found.LoggedText, "hush") != 1 {
		t.Errorf("grep returned %+v", found)
	}
	for tool, input := range map[string]string{
		"edit_file":  `{"path": "alias", "old_text": "B=1", "new_text": "B=2"}`,
		"write_file": `{"path": "Agents.MD", "content": "new"}`,
	} {
		if result := f.CallTool(tool, input); strings.Contains(result.LoggedText+result.Text, "hush") {
			t.Errorf("%s returned %+v", tool, result)
		}
	}
}
