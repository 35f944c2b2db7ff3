// Package client talks to the server from the browser, through the browser's
// own fetch and WebSocket, since net/http would add 5 MB to the WASM.
//
// It compiles natively too, so that components can be prerendered. There,
// requests fail as Offline and subscriptions deliver nothing.
package client

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"

	"squadwatch/shared/errorcode"
	"squadwatch/shared/jsonutil"
)

// Offline is the code of a request that did not reach the server.
const Offline errorcode.Code = "OFFLINE"

// An Error is a failed request. Its message is safe to show to users.
type Error struct {
	Code    errorcode.Code
	Message string
}

func (e *Error) Error() string { return e.Message }

// GetErrorCode returns the code of the Error in err's chain, or "".
func GetErrorCode(err error) errorcode.Code {
	if found, ok := errors.AsType[*Error](err); ok {
		return found.Code
	}
	return ""
}

// IsTemporary reports whether a retry of the request that failed with err can succeed.
func IsTemporary(err error) bool {
	code := GetErrorCode(err)
	return code == Offline || code == errorcode.Unavailable || code == errorcode.Internal
}

// Variables are an operation's variables.
type Variables map[string]any

type operation struct {
	Query     string    `json:"query"`
	Variables Variables `json:"variables,omitempty"`
}

type response[T any] struct {
	Data   T         `json:"data"`
	Errors errorList `json:"errors"`
}

type errorList []struct {
	Message    string `json:"message"`
	Extensions struct {
		Code errorcode.Code `json:"code"`
	} `json:"extensions"`
}

func (l errorList) getFirstError() error {
	if len(l) == 0 {
		return nil
	}
	return &Error{Code: l[0].Extensions.Code, Message: l[0].Message}
}

// Do runs a query or mutation and decodes its data. It blocks, so call it off the UI goroutine.
func Do[T any](ctx context.Context, query string, vars Variables) (T, error) {
	var result response[T]
	body, err := PostJSON(ctx, "/graphql", operation{query, vars})
	if err != nil {
		return result.Data, err
	}
	if err := json.Unmarshal(body, &result, jsonutil.Lenient); err != nil {
		return result.Data, fmt.Errorf("decode the server's response: %w", err)
	}
	return result.Data, result.Errors.getFirstError()
}
