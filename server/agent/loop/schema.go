package loop

import "encoding/json/jsontext"

// GenerateSchema returns the schema that NewTool generates for A, for a tool that decodes its own input.
func GenerateSchema[A any]() jsontext.Value { return NewTool[A](Tool{}, nil).Parameters }
