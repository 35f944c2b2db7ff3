package graph

import (
	"testing"

	"github.com/vektah/gqlparser/v2/ast"
)

func listCustomTypes() (types []*ast.Definition) {
	for _, definition := range schema.Types {
		if !definition.BuiltIn {
			types = append(types, definition)
		}
	}
	return types
}

func TestSchemaElementsHaveDescriptions(t *testing.T) {
	requireDescription := func(name, description string) {
		if description == "" {
			t.Errorf("%s has no description", name)
		}
	}
	for _, definition := range listCustomTypes() {
		requireDescription(definition.Name, definition.Description)
		for _, value := range definition.EnumValues {
			requireDescription(definition.Name+"."+value.Name, value.Description)
		}
		for _, field := range definition.Fields {
			if field.Position == nil {
				continue // An introspection field.
			}
			requireDescription(definition.Name+"."+field.Name, field.Description)
			for _, argument := range field.Arguments {
				requireDescription(definition.Name+"."+field.Name+"("+argument.Name+")", argument.Description)
			}
		}
	}
}

func TestAccessRulesAndPageSizesMatchSchemaFields(t *testing.T) {
	schemaCoordinates := map[string]bool{}
	for _, definition := range listCustomTypes() {
		for _, field := range definition.Fields {
			if definition.Kind != ast.Object || field.Position == nil {
				continue
			}
			coordinate := definition.Name + "." + field.Name
			schemaCoordinates[coordinate] = true
			if _, hasRule := accessRules[coordinate]; !hasRule {
				t.Errorf("%s has no rule in access.go, so no token may select it", coordinate)
			}
			if field.Arguments.ForName("first") != nil && readFieldPageSizes[coordinate] == 0 {
				t.Errorf("%s is paginated, but limits.go has no default page size for it", coordinate)
			}
		}
	}
	for coordinate := range accessRules {
		if !schemaCoordinates[coordinate] {
			t.Errorf("access.go names %s, which the schema does not have", coordinate)
		}
	}
}
