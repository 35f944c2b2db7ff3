package yamlfile

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/goccy/go-yaml/ast"
)

// preserveScalarText replaces each number or boolean in node with a string where t expects a string.
// The library would reformat it, turning the model 4.10 into 4.1 and the PIN 0123 into 83.
func preserveScalarText(node ast.Node, t reflect.Type) ast.Node {
	if t == nil {
		return node
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch n := node.(type) {
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode:
		if t.Kind() == reflect.String {
			return ast.String(n.GetToken())
		}
	case *ast.AnchorNode:
		n.Value = preserveScalarText(n.Value, t)
	case *ast.MappingNode:
		for _, pair := range n.Values {
			pair.Value = preserveScalarText(pair.Value, getFieldType(t, pair.Key.GetToken().Value))
		}
	case *ast.SequenceNode:
		for i := 0; i < len(n.Values) && t.Kind() == reflect.Slice; i++ {
			n.Values[i] = preserveScalarText(n.Values[i], t.Elem())
		}
	}
	return node
}

// getFieldType returns the type that t has for a key, or nil.
func getFieldType(t reflect.Type, key string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if options == "inline" {
			if found := getFieldType(field.Type, key); found != nil {
				return found
			}
		} else if key == cmp.Or(name, strings.ToLower(field.Name)) {
			return field.Type
		}
	}
	return nil
}
