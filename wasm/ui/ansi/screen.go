package ansi

import (
	"html"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// escapePattern matches the sequence at the start of a text, whole or cut off: a control
// sequence with its parameters and command, a window title or link, or a short one.
var escapePattern = regexp.MustCompile(`^\x1b(?:\[([0-?]*)[ -/]*([@-~]?)|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~]?)`)

// readEscape returns the parts of the sequence that text starts with, and what follows it.
func readEscape(text string) (parameters, command, rest string) {
	found := escapePattern.FindStringSubmatch(text)
	return found[1], found[2], text[len(found[0]):]
}

// getStyleAfter returns the style that is active after text, given the style before it.
func getStyleAfter(p textStyle, text string) textStyle {
	for i := strings.IndexByte(text, '\x1b'); i >= 0; i = strings.IndexByte(text, '\x1b') {
		var parameters, command string
		if parameters, command, text = readEscape(text[i:]); command == "m" {
			p.applySGR(parameters)
		}
	}
	return p
}

type cell struct {
	char  rune
	style textStyle
}

// A screen emulates the terminal features that progress bars need: cursor movement and overwriting.
type screen struct {
	lines       [][]cell
	row, column int
	style       textStyle
}

// maxColumn bounds the padding that one sequence can ask for.
const maxColumn = 200

// renderHTML returns the final terminal contents for text, as HTML.
func renderHTML(p textStyle, text string) string {
	if p == (textStyle{}) && !strings.ContainsFunc(text, isControl) {
		return html.EscapeString(text)
	}
	s := screen{lines: [][]cell{nil}, style: p}
	for text != "" {
		char, size := utf8.DecodeRuneInString(text)
		if char != '\x1b' {
			s.writeRune(char)
			text = text[size:]
			continue
		}
		var parameters, command string
		parameters, command, text = readEscape(text)
		s.applyControlSequence(parameters, command)
	}
	return s.encodeHTML()
}

func isControl(char rune) bool { return unicode.IsControl(char) && char != '\n' && char != '\t' }

func (s *screen) writeRune(char rune) {
	switch {
	case char == '\n':
		if s.row, s.column = s.row+1, 0; s.row == len(s.lines) {
			s.lines = append(s.lines, nil)
		}
	case char == '\r':
		s.column = 0
	case char == '\b':
		s.column = max(0, s.column-1)
	case !isControl(char):
		line := s.lines[s.row]
		for len(line) <= s.column {
			line = append(line, cell{char: ' '})
		}
		line[s.column] = cell{char, s.style}
		s.lines[s.row], s.column = line, s.column+1
	}
}

func (s *screen) applyControlSequence(parameters, command string) {
	n, _ := strconv.Atoi(parameters) // An empty parameter means 0.
	switch line := s.lines[s.row]; command {
	case "m":
		s.style.applySGR(parameters)
	case "A":
		s.row = max(0, s.row-max(1, n))
	case "G":
		s.column = min(max(1, n), maxColumn) - 1
	case "K":
		if n == 0 {
			s.lines[s.row] = line[:min(len(line), s.column)]
		} else {
			s.lines[s.row] = nil
		}
	}
}

func (s *screen) encodeHTML() string {
	var out strings.Builder
	for row, line := range s.lines {
		if row > 0 {
			out.WriteByte('\n')
		}
		for len(line) > 0 {
			var run strings.Builder
			p := line[0].style
			for ; len(line) > 0 && line[0].style == p; line = line[1:] {
				run.WriteRune(line[0].char)
			}
			if text := html.EscapeString(run.String()); p == (textStyle{}) {
				out.WriteString(text)
			} else {
				out.WriteString(`<span class="` + p.getClassNames() + `">` + text + "</span>")
			}
		}
	}
	return out.String()
}
