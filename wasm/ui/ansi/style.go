package ansi

import (
	"strconv"
	"strings"
)

// A textStyle holds the SGR attributes of characters. Colors count from 1 through the terminal's eight; 0 is the default.
type textStyle struct {
	foreground, background       uint8
	bold, dim, italic, underline bool
}

// applySGR applies the parameters of a "select graphic rendition" sequence.
func (p *textStyle) applySGR(parameters string) {
	var codes []int
	for field := range strings.SplitSeq(strings.ReplaceAll(parameters, "::", ":"), ";") {
		for part := range strings.SplitSeq(field, ":") {
			code, _ := strconv.Atoi(part) // An empty parameter means 0.
			codes = append(codes, code)
		}
	}
	for len(codes) > 0 {
		code := codes[0]
		codes = codes[1:]
		switch {
		case code == 0:
			*p = textStyle{}
		case code == 1:
			p.bold = true
		case code == 2:
			p.dim = true
		case code == 22:
			p.bold, p.dim = false, false
		case code == 3, code == 23:
			p.italic = code == 3
		case code == 4, code == 24:
			p.underline = code == 4
		case code == 38:
			p.foreground, codes = parseExtendedColor(codes)
		case code == 48:
			p.background, codes = parseExtendedColor(codes)
		case code/10 == 3, code/10 == 9:
			p.foreground = getBasicColor(code % 10)
		case code/10 == 4, code/10 == 10:
			p.background = getBasicColor(code % 10)
		}
	}
}

func getBasicColor(index int) uint8 {
	if index < 0 || index > 7 {
		return 0
	}
	return uint8(index) + 1
}

// parseExtendedColor reads a 256-colour or RGB value as the nearest of the eight, which are readable in both themes.
func parseExtendedColor(codes []int) (color uint8, rest []int) {
	switch {
	case len(codes) >= 4 && codes[0] == 2:
		return findNearestColor(codes[1], codes[2], codes[3]), codes[4:]
	case len(codes) < 2 || codes[0] != 5:
		return 0, nil
	case codes[1] < 16:
		return getBasicColor(codes[1] % 8), codes[2:]
	case codes[1] < 232:
		cube := codes[1] - 16
		return findNearestColor(cube/36, cube/6%6, cube%6), codes[2:]
	default:
		return 0, codes[2:]
	}
}

func findNearestColor(red, green, blue int) uint8 {
	index, brightest := 0, max(red, green, blue)
	for bit, value := range []int{red, green, blue} {
		if 2*value > brightest {
			index |= 1 << bit
		}
	}
	return getBasicColor(index)
}

func (p textStyle) getClassNames() string {
	var names []string
	add := func(set bool, name string) {
		if set {
			names = append(names, name)
		}
	}
	add(p.foreground > 0, "fg"+strconv.Itoa(int(p.foreground)-1))
	add(p.background > 0, "bg"+strconv.Itoa(int(p.background)-1))
	add(p.bold, "bold")
	add(p.dim, "dim")
	add(p.italic, "italic")
	add(p.underline, "underline")
	return strings.Join(names, " ")
}
