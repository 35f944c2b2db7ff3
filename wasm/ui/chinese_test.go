package ui

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// TestEveryTextHasOneTranslation reads the source of every page, since most texts are only drawn in some states.
func TestEveryTextHasOneTranslation(t *testing.T) {
	used, translated := map[string]bool{}, map[string]string{}
	// These methods of components.Lang take their English at this position.
	position := map[string]int{"T": 0, "F": 0, "N": 2}
	inspectSources(t, func(call *ast.CallExpr, name string) {
		if i, exists := position[name]; exists && i < len(call.Args) && getStringLiteral(call.Args[i]) != "" {
			used[getStringLiteral(call.Args[i])] = true
		}
		if name != "AddChinese" {
			return
		}
		for _, entry := range call.Args[0].(*ast.CompositeLit).Elts {
			english, chinese := getStringLiteral(entry.(*ast.KeyValueExpr).Key), getStringLiteral(entry.(*ast.KeyValueExpr).Value)
			if other, exists := translated[english]; exists && other != chinese {
				t.Errorf("%q is translated as both %q and %q", english, other, chinese)
			}
			translated[english] = chinese
		}
	})
	if len(used) < 100 {
		t.Fatalf("found only %d texts", len(used))
	}
	for english := range used {
		if chinese, exists := translated[english]; !exists {
			t.Errorf("%q has no translation", english)
		} else if !slices.Equal(listFormatVerbs(english), listFormatVerbs(chinese)) {
			t.Errorf("%q and %q take different arguments", english, chinese)
		}
	}
}

var formatVerbPattern = regexp.MustCompile(`%(?:\[\d\])?([a-z])`)

func listFormatVerbs(format string) (found []string) {
	for _, match := range formatVerbPattern.FindAllStringSubmatch(format, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return found
}

func getStringLiteral(expression ast.Expr) string {
	basic, ok := expression.(*ast.BasicLit)
	if !ok {
		return ""
	}
	text, _ := strconv.Unquote(basic.Value)
	return text
}

func inspectSources(t *testing.T, visit func(call *ast.CallExpr, name string)) {
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok {
				switch function := call.Fun.(type) {
				case *ast.SelectorExpr:
					visit(call, function.Sel.Name)
				case *ast.Ident:
					visit(call, function.Name)
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
