package adapter

import (
	"cmp"
	"math"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"squadwatch/shared/event"
)

// SumInts returns the sum of the integers at paths in object.
func SumInts(object gjson.Result, paths ...string) int {
	total := 0
	for _, path := range paths {
		total += int(object.Get(path).Int())
	}
	return total
}

// FindFirst returns the first non-null value at paths in object.
func FindFirst(object gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		if value := object.Get(path); value.Type != gjson.Null {
			return value
		}
	}
	return gjson.Result{}
}

// ParseExitCode returns value as an exit code, or nil if it is not a number in the int32 range.
func ParseExitCode(value gjson.Result) *int {
	if value.Type != gjson.Number || math.Abs(value.Num) > math.MaxInt32 {
		return nil
	}
	return new(int(value.Int()))
}

// ExtractText returns the text of content, which is a string or an array of content blocks.
// A block without text, such as an image, becomes "[type]".
func ExtractText(content gjson.Result) string {
	if !content.IsArray() {
		return content.String()
	}
	var text strings.Builder
	for _, block := range content.Array() {
		if text.Len() > 0 && !strings.HasSuffix(text.String(), "\n") {
			text.WriteByte('\n')
		}
		switch blockText, typeName := block.Get("text"), block.Get("type").Str; {
		case blockText.Exists():
			text.WriteString(blockText.String())
		case typeName != "":
			text.WriteString("[" + typeName + "]")
		default:
			text.WriteString(block.String())
		}
	}
	return text.String()
}

// MatchExitCode returns the exit code that a group of pattern captures in the first 1024 bytes of text, or nil.
func MatchExitCode(pattern *regexp.Regexp, text string) *int {
	if match := pattern.FindStringSubmatch(event.TruncateEnd(text, 1024)); match != nil {
		return ParseExitCode(gjson.Parse(cmp.Or(match[1:]...)))
	}
	return nil
}
