package yamlfile

import (
	"cmp"
	"errors"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

const durationDescription = "a time such as 90s, 5m or 720h"

// translateError rewrites a library error without Go type names and without the source excerpt, which may contain a secret.
func (f *File) translateError(err error) error {
	if yamlErr, ok := errors.AsType[yaml.Error](err); ok && yamlErr.GetToken() != nil {
		message, line := yamlErr.GetMessage(), yamlErr.GetToken().Position.Line
		if mismatch, ok := errors.AsType[*yaml.UnexpectedNodeTypeError](err); ok {
			message = "expected keys with values here"
			if mismatch.Expected == ast.SequenceType {
				message = "expected a list here, such as [a, b]"
			}
		}
		if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
			message = "expected " + describeType(mismatch.DstType) + " here"
		}
		if _, ok := errors.AsType[*yaml.SyntaxError](err); ok && line >= 1 && line <= len(f.lines) {
			message = cmp.Or(findSyntaxErrorCause(f.lines[line-1]), message)
		}
		return f.newLineError(line, message)
	}
	// The library gives a bad duration no position, but the error quotes it.
	if f.root != nil && strings.HasPrefix(err.Error(), "time: ") {
		for _, node := range ast.Filter(ast.StringType, f.root) {
			if quoted := strconv.Quote(node.(*ast.StringNode).Value); strings.HasSuffix(err.Error(), quoted) {
				return f.newLineError(getLineNumber(node), quoted+" is not "+durationDescription)
			}
		}
	}
	return apperror.New(errorcode.Invalid, "%s: %v", f.name, err)
}

// syntaxErrorCauses are common causes of syntax errors that the library does not name.
var syntaxErrorCauses = []struct {
	line  *regexp.Regexp
	cause string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`^[^:]*(:?[\x{a0}\x{3000}]|：)`), "a space or colon here is not the plain ASCII one"},
	{regexp.MustCompile("^```"), "remove the Markdown fence"},
	{regexp.MustCompile(`^[^:]*: +[^"'{\[ ].*: `), `put a text that holds ": " in quotes`},
}

func findSyntaxErrorCause(line string) string {
	for _, candidate := range syntaxErrorCauses {
		if candidate.line.MatchString(line) {
			return candidate.cause
		}
	}
	return ""
}

func describeType(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Duration]():
		return durationDescription
	case zero.CanInt() || zero.CanUint():
		return "a whole number"
	case zero.CanFloat():
		return "a number"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.String:
		return "text"
	case t.Kind() == reflect.Slice:
		return "a list"
	default:
		return "keys with values"
	}
}
