package citation

import (
	"slices"
	"strconv"
	"strings"
)

// A pageRange is an inclusive range of cited pages. The zero value means that no page is cited.
type pageRange struct{ firstPage, lastPage int }

// parsePageRange parses "12", "12–14" or "十二至十四".
func parsePageRange(text string) pageRange {
	bounds := strings.FieldsFunc(text, func(char rune) bool { return strings.ContainsRune("-–~至到 \t\n", char) })
	if len(bounds) == 0 {
		return pageRange{}
	}
	first := parseNumber(bounds[0])
	return pageRange{first, max(first, parseNumber(bounds[len(bounds)-1]))}
}

// parseNumber parses Arabic or Chinese numerals. It returns 0 if text is neither.
func parseNumber(text string) int {
	if number, err := strconv.ParseUint(text, 10, 16); err == nil {
		return int(number)
	}
	digits, units := []rune("零一二三四五六七八九"), map[rune]int{'十': 10, '百': 100, '千': 1000}
	total, digit := 0, 0
	for _, char := range strings.NewReplacer("〇", "零", "两", "二").Replace(text) {
		if unit := units[char]; unit > 0 {
			total, digit = total+max(digit, 1)*unit, 0
		} else if value := slices.Index(digits, char); value >= 0 && digit < 1000 {
			digit = digit*10 + value
		} else {
			return 0
		}
	}
	return total + digit
}
