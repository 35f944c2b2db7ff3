package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"squadwatch/server/agent/loop"
	"squadwatch/server/agent/tools/excerpt"
	"squadwatch/server/platform/redact"
	"squadwatch/server/workspace"
	"squadwatch/server/workspace/document"
	"squadwatch/shared/event"
)

const (
	maxMatches = 200
	// matchContextBytes is the number of bytes of a long line that are kept on each side of a match's start.
	matchContextBytes = 200
)

func (f fileTools) newGrepTool() loop.Tool {
	return loop.NewTool(loop.Tool{
		Name: "grep",
		Description: "Find lines that match a regular expression (RE2), in text, PDF, DOCX and HTML files. " +
			"Each is given as path:line: text, with [page N] before the text where there are pages.",
		Parallel: true, Resumable: true,
	}, f.searchFiles)
}

type grepArguments struct {
	Pattern    string `json:"pattern"`
	Path       string `json:"path,omitzero" jsonschema:"A file or folder; by default the whole workspace"`
	Glob       string `json:"glob,omitzero" jsonschema:"Only files that match, such as *.pdf or src/**/*.go"`
	IgnoreCase bool   `json:"ignore_case,omitzero"`
	Raw        bool   `json:"raw,omitzero" jsonschema:"Take HTML files as source code, not as readable text"`
}

func (args grepArguments) matchesGlob(name string) bool {
	return args.Glob == "" || doublestar.MatchUnvalidated(args.Glob, name) || doublestar.MatchUnvalidated(args.Glob, path.Base(name))
}

func (args grepArguments) compilePattern() (*regexp.Regexp, error) {
	if !doublestar.ValidatePattern(args.Glob) {
		return nil, errors.New("glob is not valid")
	}
	if args.IgnoreCase {
		return regexp.Compile("(?i)" + args.Pattern)
	}
	return regexp.Compile(args.Pattern)
}

func (f fileTools) searchFiles(ctx context.Context, _ loop.Call, args grepArguments) (loop.ToolResult, error) {
	if args.Pattern == "" {
		return loop.ToolResult{}, errors.New("the argument pattern is required")
	}
	pattern, err := args.compilePattern()
	if err != nil {
		return loop.ToolResult{}, err
	}
	var collector matchCollector
	start := ToRelativePath(args.Path)
	err = f.directory.Walk(start, func(file workspace.File, isDir bool) error {
		if isDir && slices.Contains(skippedDirectories, path.Base(file.Path)) {
			return fs.SkipDir
		}
		if isDir || !args.matchesGlob(file.Path) {
			return nil
		}
		doc, _, err := f.directory.ReadDocument(ctx, file.Path, selectFormat(file.Path, args.Raw))
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil:
			previousCount := collector.matchCount
			if collector.searchDocument(doc, pattern, file, f.isPrivateFile); collector.matchCount == previousCount && f.matchesHTMLSource(file.Path, args.Raw, pattern) {
				collector.appendText("(Only the HTML source of " + file.Path + " matches. Set raw to search that.)\n")
			}
		case file.Path == start:
			return err
		case !errors.Is(err, document.ErrBinary):
			collector.appendText("(Not searched: " + err.Error() + ")\n")
		}
		if collector.isFull() {
			return fs.SkipAll
		}
		return nil
	})
	return collector.buildResult(), err
}

// matchesHTMLSource reports whether pattern matches the source of the HTML file name. It lets grep report matches in
// markup and scripts, which conversion removes.
func (f fileTools) matchesHTMLSource(name string, raw bool, pattern *regexp.Regexp) bool {
	if selectFormat(name, raw) != document.HTML {
		return false
	}
	source, err := f.directory.ReadFile(name)
	return err == nil && pattern.Match(source)
}

// A matchCollector builds the result text for the model and, separately, for the log.
type matchCollector struct {
	text, loggedText strings.Builder
	matchCount       int
}

func (m *matchCollector) isFull() bool {
	return m.matchCount >= maxMatches || m.text.Len() >= excerpt.MaxBytes
}

func (m *matchCollector) appendText(lines string) {
	m.text.WriteString(lines)
	m.loggedText.WriteString(lines)
}

func (m *matchCollector) searchDocument(doc *document.Document, pattern *regexp.Regexp, file workspace.File, isPrivateFile func(string) bool) {
	start, lineNumber, lineEndOffset := m.text.Len(), 0, 0
	for line := range strings.Lines(doc.Text) {
		lineNumber++
		lineEndOffset += len(line)
		line = strings.TrimRight(line, "\r\n")
		match := pattern.FindStringIndex(line)
		if match == nil && doc.IsHardWrapped {
			line, match = matchAcrossLineBreak(pattern, line, doc.Text[lineEndOffset:])
		}
		if match == nil || m.isFull() {
			continue
		}
		pageMarker := ""
		if page := doc.FindPageAtOffset(lineEndOffset - 1); page > 0 {
			if pageMarker = document.FormatPageMarker(page); line == pageMarker {
				continue
			}
			pageMarker += " "
		}
		m.matchCount++
		fmt.Fprintf(&m.text, "%s:%d: %s%s\n", file.Path, lineNumber, pageMarker, truncateAroundMatch(line, match[0]))
	}
	switch added := m.text.String()[start:]; {
	case added == "":
	case isPrivateFile(file.Path):
		m.loggedText.WriteString(redact.FormatPrivateFilePlaceholder(file.Path, file.Size) + "\n")
	default:
		m.loggedText.WriteString(added)
	}
}

// matchAcrossLineBreak joins line to the next line on the same page, and returns a match that starts in line.
func matchAcrossLineBreak(pattern *regexp.Regexp, line, followingText string) (joined string, match []int) {
	next, _, _ := strings.Cut(followingText, "\n")
	if document.ParsePageMarker(line) > 0 || document.ParsePageMarker(next) > 0 {
		return line, nil
	}
	line, next = strings.TrimSpace(line), strings.TrimSpace(next)
	// Some writing systems have no spaces, and a line can break inside a word or after a hyphen.
	for _, separator := range []string{" ", ""} {
		joined = line + separator + next
		if match = pattern.FindStringIndex(joined); match != nil && match[0] < len(line) {
			return joined, match
		}
	}
	return line, nil
}

// truncateAroundMatch truncates a long line around offset. It cuts at token boundaries where possible, because redaction
// does not recognize a partial key.
func truncateAroundMatch(line string, offset int) string {
	if len(line) <= 2*matchContextBytes {
		return line
	}
	startOffset := len(line[:offset]) - len(event.TruncateStart(line[:offset], matchContextBytes))
	endOffset := offset + len(event.TruncateEnd(line[offset:], matchContextBytes))
	for limit := max(0, startOffset-matchContextBytes); startOffset > limit && isTokenByte(line[startOffset-1]); {
		startOffset--
	}
	for limit := min(len(line), endOffset+matchContextBytes); endOffset < limit && isTokenByte(line[endOffset]); {
		endOffset++
	}
	truncated := line[startOffset:endOffset]
	if startOffset > 0 {
		truncated = "…" + truncated
	}
	if endOffset < len(line) {
		truncated += "…"
	}
	return truncated
}

func isTokenByte(b byte) bool { return b > ' ' && b <= '~' && b != '"' }

func (m *matchCollector) buildResult() loop.ToolResult {
	switch {
	case m.isFull():
		m.appendText("(There may be more. Narrow the pattern, path or glob.)")
	case m.matchCount == 0:
		m.appendText("(No line matches.)")
	}
	return loop.ToolResult{Text: m.text.String(), LoggedText: m.loggedText.String()}
}

var matchLinePattern = regexp.MustCompile(`^(.+?):\d+: (.*)`)

// ParseGrepOutput yields the path and the text, including any page marker, of each match in the output of grep.
func ParseGrepOutput(output string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for line := range strings.Lines(output) {
			if match := matchLinePattern.FindStringSubmatch(line); match != nil && !yield(match[1], match[2]) {
				return
			}
		}
	}
}
