// Package api runs the pages' queries and mutations. A page loads through a Source,
// so the same code prerenders it on the server and navigates to it in the browser.
package api

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/jsonutil"
	"squadwatch/wasm/client"
)

// A Source runs a GraphQL query as the reader, and returns its data.
type Source func(ctx context.Context, query string, vars client.Variables) (jsontext.Value, error)

// QueryRemote is the browser's Source.
func QueryRemote(ctx context.Context, query string, vars client.Variables) (jsontext.Value, error) {
	return client.Do[jsontext.Value](ctx, query, vars)
}

// ErrNotFound means that the requested resource does not exist or is outside the viewer's scope.
var ErrNotFound = errors.New("not found")

// RunQuery runs a query and decodes its data.
func RunQuery[T any](ctx context.Context, source Source, query string, vars client.Variables) (T, error) {
	var data T
	raw, err := source(ctx, query, vars)
	if err == nil {
		err = json.Unmarshal(raw, &data, jsonutil.Lenient)
	}
	return data, err
}

// SendAsync runs an operation in the background, then calls done on the UI's queue.
func SendAsync[T any](ctx app.Context, query string, vars client.Variables, done func(app.Context, T, error)) {
	ctx.Async(func() {
		data, err := client.Do[T](ctx, query, vars)
		ctx.Dispatch(func(ctx app.Context) { done(ctx, data, err) })
	})
}

// GetErrorMessage returns err's text, or "" for nil.
func GetErrorMessage(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// NilIfEmpty returns a variable that is null when value is empty.
func NilIfEmpty(value string) *string {
	if value == "" {
		return nil
	}
	return &value
}

// ListsChangedAction is the action that a page posts after a change that no subscription reports,
// such as a new session, so that the shell reloads its lists.
const ListsChangedAction = "changed"

// A List is one page of a connection.
type List[T any] struct {
	Nodes    []T `json:"nodes"`
	PageInfo struct {
		HasNextPage bool   `json:"hasNextPage"`
		EndCursor   string `json:"endCursor"`
	} `json:"pageInfo"`
}

// NextCursor returns the cursor of the following page, or "" if this is the last.
func (l List[T]) NextCursor() string {
	if !l.PageInfo.HasNextPage {
		return ""
	}
	return l.PageInfo.EndCursor
}
