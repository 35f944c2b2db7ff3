package llm

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"strings"

	"squadwatch/shared/jsonutil"
)

const maxToolCalls = 256

// A callFragment is the part of a tool call in one chunk. Every field is optional.
type callFragment struct {
	// index is a key, not a slice index: it may start at 1, or always be 0.
	index, id, name, arguments string
	extraContent               jsontext.Value
}

type callBuilder struct {
	index, id, name string
	arguments       []byte
	extraContent    jsontext.Value

	// Incremental JSON scanner state. Parsing all arguments for each fragment would take quadratic time.
	depth             int
	inString, escaped bool
}

func (c *callBuilder) appendArguments(arguments string) {
	c.arguments = append(c.arguments, arguments...)
	for _, char := range arguments {
		switch {
		case c.escaped:
			c.escaped = false
		case char == '"':
			c.inString = !c.inString
		case c.inString:
			c.escaped = char == '\\'
		case char == '{':
			c.depth++
		case char == '}':
			c.depth--
		}
	}
}

type callBuilders []*callBuilder

// addFragment appends f to its call, or starts a new call.
func (c *callBuilders) addFragment(f callFragment) (delta Delta, changed bool) {
	if f.id == "" && f.name == "" && f.arguments == "" && f.extraContent == nil {
		return Delta{}, false
	}
	index := c.findCall(f)
	if index >= 0 && (*c)[index].isRestartedBy(f.arguments) {
		switch call := (*c)[index]; {
		case string(call.arguments) == f.arguments:
			f.arguments = "" // Some gateways repeat the complete arguments in the last fragment.
		case string(call.arguments) == "{}" && f.name == "":
			call.arguments = nil // Others send "{}" as a placeholder in the first fragment.
		default:
			index, f.name = -1, cmp.Or(f.name, call.name)
		}
	}
	if index < 0 {
		index = len(*c)
		*c = append(*c, &callBuilder{index: f.index})
	}
	call := (*c)[index]
	call.id, call.name = cmp.Or(call.id, f.id), cmp.Or(call.name, f.name)
	call.appendArguments(f.arguments)
	if f.extraContent != nil {
		call.extraContent = f.extraContent
	}
	return Delta{Kind: ToolArguments, Text: f.arguments, CallIndex: index, ToolName: call.name}, true
}

// findCall returns the index of the last call whose index, id and name are compatible with f, or -1.
func (c callBuilders) findCall(f callFragment) int {
	areCompatible := func(a, b string) bool { return a == "" || b == "" || a == b }
	for i, call := range slices.Backward(c) {
		if areCompatible(call.index, f.index) && areCompatible(call.id, f.id) {
			if !areCompatible(call.name, f.name) {
				break
			}
			return i
		}
	}
	return -1
}

// isRestartedBy reports whether arguments starts a second JSON object after the call's arguments are complete.
func (c *callBuilder) isRestartedBy(arguments string) bool {
	return c.depth == 0 && strings.HasPrefix(strings.TrimSpace(arguments), "{") && bytes.HasSuffix(bytes.TrimSpace(c.arguments), []byte("}"))
}

func (c callBuilders) buildCalls(messageIndex int, isTruncated bool) []Call {
	var calls []Call
	for i, builder := range c {
		call := Call{ID: builder.id, Name: cmp.Or(builder.name, "unnamed"), Arguments: "{}", Extra: builder.extraContent}
		if call.ID == "" || slices.ContainsFunc(calls, func(previous Call) bool { return previous.ID == call.ID }) {
			call.ID = deriveCallID(messageIndex, i)
		}
		switch arguments := string(bytes.TrimSpace(builder.arguments)); {
		case arguments == "" || arguments == "null":
			call.Malformed = isTruncated && i == len(c)-1
		case arguments[0] == '{' && jsontext.Value(builder.arguments).IsValid(jsonutil.Lenient):
			call.Arguments = arguments
		default:
			call.Malformed = true
		}
		calls = append(calls, call)
	}
	return calls
}
