// Package model defines the Go types of the GraphQL schema. Most embed a folded
// value, and add only the schema's differences from it: null for an empty
// string, keys that are unique across runs, and links between types.
package model

import (
	"encoding/json/v2"
	"errors"
	"io"

	"github.com/99designs/gqlgen/graphql"

	"squadwatch/shared/jsonutil"
)

// JSON is a value that is written as its JSON encoding, and only if it is selected.
type JSON struct{ Value any }

// MarshalGQL implements graphql.Marshaler.
func (j JSON) MarshalGQL(w io.Writer) {
	encoded, err := json.Marshal(j.Value, jsonutil.Lenient)
	if err != nil {
		graphql.Null.MarshalGQL(w)
		return
	}
	_, _ = w.Write(encoded) // gqlgen writes to memory.
}

// UnmarshalGQL implements graphql.Unmarshaler, which gqlgen requires of every scalar.
func (*JSON) UnmarshalGQL(any) error { return errors.New("the JSON scalar is not valid as an input") }

// NullIfZero returns a pointer to value, or nil (GraphQL null) for the zero value.
func NullIfZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// MapSlice returns the result of convert for each element of list.
func MapSlice[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, value := range list {
		converted[i] = convert(value)
	}
	return converted
}
