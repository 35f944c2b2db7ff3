// Package yamlfile reads the operator's YAML files strictly, and starts each
// error message with the file name and line number.
package yamlfile

import (
	"bytes"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

const maxFileBytes = 1 << 20

// A File is a parsed YAML document.
type File struct {
	name  string
	lines []string
	// root is nil for an empty file.
	root ast.Node
}

// A Path locates a value: a string for each key, and an int for each list index.
type Path []any

// Parse reads a file's content. The name is for messages.
func Parse(name string, data []byte) (*File, error) {
	f := &File{name: name}
	if len(data) > maxFileBytes {
		return nil, f.newLineError(1, fmt.Sprintf("the file is %d bytes long; the limit is %d", len(data), maxFileBytes))
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, f.translateError(err)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	f.lines = strings.Split(string(text), "\n")
	parsed, err := parser.ParseBytes(text, 0)
	if err != nil {
		return nil, f.translateError(err)
	}
	for _, document := range parsed.Docs {
		switch {
		case document.Body == nil || document.Body.Type() == ast.DirectiveType:
		case f.root != nil:
			return nil, f.newLineError(getLineNumber(document.Body), "a second document begins here; a file holds only one")
		default:
			// No setting needs a tag, and the library panics on some.
			if tags := ast.Filter(ast.TagType, document.Body); len(tags) > 0 {
				return nil, f.newLineError(getLineNumber(tags[0]), "YAML tags are not supported; put a text that begins with ! in quotes")
			}
			f.root = document.Body
		}
	}
	return f, nil
}

// Decode fills a struct, keeping the fields that the file does not set. An unknown key is an error.
func (f *File) Decode(target any) error {
	if f.root == nil {
		return nil
	}
	if err := yaml.NodeToValue(preserveScalarText(f.root, reflect.TypeOf(target)), target, yaml.Strict()); err != nil {
		return f.translateError(err)
	}
	return nil
}

var variablePattern = regexp.MustCompile(`\$\{(\w+)\}`)

// Expand replaces each ${NAME} in the file's strings. An unset variable is an error.
func (f *File) Expand(lookup func(name string) string) error {
	if f.root == nil {
		return nil
	}
	for _, node := range ast.Filter(ast.StringType, f.root) {
		text := node.(*ast.StringNode)
		if name, bare := strings.CutPrefix(text.Value, "$"); bare && lookup(name) != "" {
			return f.newLineError(getLineNumber(node), "write the environment variable as ${"+name+"}")
		}
		for _, match := range variablePattern.FindAllStringSubmatch(text.Value, -1) {
			if lookup(match[1]) == "" {
				return f.newLineError(getLineNumber(node), "the environment variable "+match[1]+" is not set")
			}
		}
		text.Value = variablePattern.ReplaceAllStringFunc(text.Value, func(match string) string {
			return lookup(strings.Trim(match, "${}"))
		})
	}
	return nil
}

// Errorf returns an error at the line of path, or of the longest prefix of path that the file has.
func (f *File) Errorf(path Path, format string, args ...any) error {
	line, node := 1, f.root
	for _, element := range path {
		label, value := findChild(node, element)
		if label == nil {
			break
		}
		line, node = getLineNumber(label), value
	}
	return f.newLineError(line, fmt.Sprintf(format, args...))
}

// findChild returns the child of node for one path element. label is the node whose line names the value.
func findChild(node ast.Node, element any) (label, value ast.Node) {
	switch node := node.(type) {
	case *ast.AnchorNode:
		return findChild(node.Value, element)
	case *ast.MappingNode:
		named := func(pair *ast.MappingValueNode) bool { return pair.Key.GetToken().Value == element }
		if i := slices.IndexFunc(node.Values, named); i >= 0 {
			return node.Values[i].Key, node.Values[i].Value
		}
	case *ast.SequenceNode:
		if i, isIndex := element.(int); isIndex && i < len(node.Values) {
			return node.Values[i], node.Values[i]
		}
	}
	return nil, nil
}

func getLineNumber(node ast.Node) int { return node.GetToken().Position.Line }

func (f *File) newLineError(line int, message string) error {
	return apperror.New(errorcode.Invalid, "%s:%d: %s", f.name, line, message)
}
