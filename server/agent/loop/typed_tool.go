package loop

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"

	"squadwatch/shared/jsonutil"
)

// A SchemaOption modifies the JSON Schema generated for a tool's arguments.
type SchemaOption func(*jsonschema.Schema)

// WithEnum lists the allowed values of a top-level property in the schema.
// Applying the option panics if the property does not exist.
func WithEnum[V any](property string, values ...V) SchemaOption {
	return func(schema *jsonschema.Schema) {
		propertySchema, ok := schema.Properties[property]
		if !ok {
			panic(fmt.Sprintf("enum property %q is not in the schema", property))
		}
		for _, value := range values {
			propertySchema.Enum = append(propertySchema.Enum, value)
		}
	}
}

// NewTool returns tool with Parameters generated from the struct type A, and with a Run
// that decodes the call's input into an A and passes it to run.
//
// Properties are in field order, are described by `jsonschema` tags, and are required unless
// tagged omitzero or omitempty. Decoding checks types only: run validates required
// arguments and enums. NewTool panics if A has no JSON Schema.
func NewTool[A any](tool Tool, run func(context.Context, Call, A) (ToolResult, error), options ...SchemaOption) Tool {
	parameters, err := generateSchema[A](options)
	if err != nil {
		panic(fmt.Sprintf("generate the schema of tool %q: %v", tool.Name, err))
	}
	tool.Parameters = parameters
	tool.Run = func(ctx context.Context, call Call) (ToolResult, error) {
		arguments, err := DecodeArguments[A](call.Input)
		if err != nil {
			return ToolResult{}, err
		}
		return run(ctx, call, arguments)
	}
	return tool
}

// DecodeArguments decodes input into an A. The error names the invalid argument.
func DecodeArguments[A any](input jsontext.Value) (A, error) {
	var arguments A
	err := json.Unmarshal(input, &arguments, jsonutil.Lenient)
	if semanticErr, ok := errors.AsType[*json.SemanticError](err); ok && semanticErr.JSONPointer != "" {
		return arguments, fmt.Errorf("the argument %s has a JSON type or value that its schema does not allow", semanticErr.JSONPointer[1:])
	}
	if err != nil {
		return arguments, errors.New("the arguments must be a JSON object")
	}
	return arguments, nil
}

func generateSchema[A any](options []SchemaOption) (jsontext.Value, error) {
	schema, err := jsonschema.For[A](nil)
	if err != nil {
		return nil, err
	}
	simplifySchema(schema)
	for _, option := range options {
		option(schema)
	}
	return schema.MarshalJSON()
}

// simplifySchema recursively removes the "null" type of pointers and slices, since some
// providers reject type unions, and additionalProperties of structs, since decoding
// ignores unknown properties.
func simplifySchema(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	if len(schema.Types) == 2 && schema.Types[0] == "null" {
		schema.Type, schema.Types = schema.Types[1], nil
	}
	if additional := schema.AdditionalProperties; additional != nil && additional.Not != nil {
		schema.AdditionalProperties = nil
	}
	simplifySchema(schema.AdditionalProperties)
	simplifySchema(schema.Items)
	for _, property := range schema.Properties {
		simplifySchema(property)
	}
}
