// Package diff shows changes to files.
package diff

import (
	"html"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/maxence-charriere/go-app/v10/pkg/app"
)

// A File is the changes to one file.
type File struct {
	Added, Removed int
	// lines are those of a unified diff, from its first hunk on.
	lines []string
}

// CompareTexts returns the changes that turn before into after.
func CompareTexts(before, after string) File {
	addFinalNewline := func(text string) string {
		if text == "" || strings.HasSuffix(text, "\n") {
			return text
		}
		return text + "\n"
	}
	changed := Parse(udiff.Unified("a/", "b/", addFinalNewline(before), addFinalNewline(after)))
	// The texts may be pieces of a file, whose line numbers are not known.
	changed.lines = changed.lines[min(1, len(changed.lines)):]
	for i, line := range changed.lines {
		if strings.HasPrefix(line, "@@") {
			changed.lines[i] = "⋯"
		}
	}
	return changed
}

// Parse reads the unified diff of one file. It has two headers if the file's type changed.
func Parse(patch string) File {
	var file File
	inHunk := false
	for line := range strings.Lines(patch) {
		line = strings.TrimRight(line, "\r\n")
		inHunk = inHunk && !strings.HasPrefix(line, "diff --git ") || strings.HasPrefix(line, "@@")
		switch {
		case inHunk && strings.HasPrefix(line, "+"):
			file.Added++
		case inHunk && strings.HasPrefix(line, "-"):
			file.Removed++
		case !inHunk && !isInformativeHeader(line):
			continue
		}
		file.lines = append(file.lines, line)
	}
	return file
}

// isInformativeHeader reports whether a header line has information that the hunks lack.
func isInformativeHeader(line string) bool {
	word, _, _ := strings.Cut(line, " ")
	return word == "new" || word == "deleted" || word == "rename" || word == "Binary" || word == "GIT"
}

// Stat shows how many lines were added and removed.
func (f File) Stat() app.UI {
	return app.Span().Class("diff-stat tabular-nums").Body(
		app.Span().Class("added").Text("+"+strconv.Itoa(f.Added)),
		app.Span().Class("removed").Text("−"+strconv.Itoa(f.Removed)),
	)
}

// UI shows the changed lines.
func (f File) UI() app.UI {
	var out strings.Builder
	for _, line := range f.lines {
		opening, closing := `<span class="diff-note">`, "</span>"
		switch {
		case strings.HasPrefix(line, "+"):
			opening, closing = "<ins>", "</ins>"
		case strings.HasPrefix(line, "-"):
			opening, closing = "<del>", "</del>"
		case strings.HasPrefix(line, " "):
			opening = "<span>"
		}
		out.WriteString(opening + html.EscapeString(line) + "\n" + closing)
	}
	return app.Raw(`<pre class="code diff">` + out.String() + "</pre>")
}
