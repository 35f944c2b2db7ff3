package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

// A style is the parameter of an SGR escape sequence.
type style string

const (
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

// A screen prints lines that scroll, and on a terminal, a footer below them that is redrawn.
type screen struct {
	out io.Writer
	// terminal is nil if out is a pipe or a file.
	terminal *os.File
	useColor bool
	// footerHeight is the height of the footer that is showing.
	footerHeight int
}

func newScreen(out io.Writer) *screen {
	s := &screen{out: out}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		s.terminal, s.useColor = file, os.Getenv("NO_COLOR") == ""
	}
	return s
}

func (s *screen) applyStyle(lineStyle style, text string) string {
	if !s.useColor || text == "" {
		return text
	}
	return "\x1b[" + string(lineStyle) + "m" + text + "\x1b[0m"
}

// printText erases the footer and writes text, which must be sanitized.
func (s *screen) printText(text string) {
	if s.footerHeight > 0 {
		text = fmt.Sprintf("\x1b[%dF\x1b[J%s", s.footerHeight, text)
		s.footerHeight = 0
	}
	_, _ = io.WriteString(s.out, text) // A closed pipe ends the process with SIGPIPE.
}

func (s *screen) getSize() (width, height int) {
	if width, height, err := term.GetSize(int(s.terminal.Fd())); err == nil && width > 0 {
		return width, height
	}
	return 80, 24
}

// A footerLine is a prefix, followed by as much of the end of suffix as fits.
type footerLine struct{ prefix, suffix string }

func (s *screen) drawFooter(lines []footerLine) {
	if s.terminal == nil {
		return
	}
	width, height := s.getSize()
	lines = lines[:min(len(lines), height/2)]
	var text strings.Builder
	for _, line := range lines {
		head := runewidth.Truncate(line.prefix, width-1, "…")
		remainingWidth := width - 1 - runewidth.StringWidth(head)
		tail := runewidth.TruncateLeft(line.suffix, max(0, runewidth.StringWidth(line.suffix)-remainingWidth), "")
		// Wrapping is off meanwhile, since terminals disagree about the width of some characters.
		fmt.Fprintf(&text, "\x1b[?7l%s%s\x1b[?7h\n", head, s.applyStyle(dim, tail))
	}
	s.printText(text.String())
	s.footerHeight = len(lines)
}
