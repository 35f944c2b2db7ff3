package transport

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unique"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"squadwatch/server/api/auth"
	"squadwatch/server/api/reqbody"
	"squadwatch/server/eventlog/feed"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/jsonutil"
)

// A Request is an operation as a client sends it. Its variables are decoded once their types are known.
type Request struct {
	Query         string                    `json:"query"`
	OperationName string                    `json:"operationName"`
	Variables     map[string]jsontext.Value `json:"variables"`
	// Extensions must be an object, and is otherwise ignored.
	Extensions struct{} `json:"extensions"`
}

// decodeOptions decode an unpaired surrogate, as in a truncated emoji, to U+FFFD instead of failing.
var decodeOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// decodeJSON decodes a request or part of one into target. It also limits the nesting depth, which later decoders rely on.
func decodeJSON[T any](data []byte, target *T) error {
	return json.Unmarshal(data, target, decodeOptions)
}

// An Executor runs operations. An operation must run in the context that Prepare returns.
type Executor interface {
	Prepare(ctx context.Context, request *Request) (context.Context, *graphql.OperationContext, gqlerror.List)
	DispatchOperation(ctx context.Context, operation *graphql.OperationContext) (graphql.ResponseHandler, context.Context)
	DispatchError(ctx context.Context, errs gqlerror.List) *graphql.Response
}

// encodeResponse returns response as one line of JSON.
func encodeResponse(response *graphql.Response) []byte {
	data := response.Data
	if len(response.Errors) == 0 {
		return slices.Concat([]byte(`{"data":`), data, []byte(`}`))
	}
	// A request that was never executed has no data entry at all.
	if data != nil {
		data = slices.Concat([]byte(`,"data":`), data)
	}
	return slices.Concat([]byte(`{"errors":`), encodeErrors(response.Errors), data, []byte(`}`))
}

func encodeErrors(errs gqlerror.List) []byte {
	encoded, err := json.Marshal(errs, jsonutil.Lenient)
	if err != nil {
		return []byte(`[{"message":"internal error","extensions":{"code":"INTERNAL"}}]`)
	}
	return encoded
}

// prepareOperation parses, validates and authorizes request. On failure it returns the errors for the response.
func (h *Handler) prepareOperation(ctx context.Context, request *Request) (context.Context, *graphql.OperationContext, gqlerror.List) {
	ctx, operation, errs := h.executor.Prepare(ctx, request)
	if errs != nil {
		return ctx, nil, h.executor.DispatchError(ctx, errs).Errors
	}
	return ctx, operation, nil
}

// presentError converts err to its client-facing form. It is idempotent.
func (h *Handler) presentError(ctx context.Context, err error) gqlerror.List {
	return h.executor.DispatchError(ctx, gqlerror.List{gqlerror.WrapIfUnwrapped(err)}).Errors
}

func (h *Handler) executeOperation(ctx context.Context, operation *graphql.OperationContext) ([]byte, error) {
	nextResponse, ctx := h.executor.DispatchOperation(ctx, operation)
	if response := nextResponse(ctx); response != nil {
		return encodeResponse(response), nil
	}
	return nil, context.Cause(ctx)
}

// A subscriptionSource holds the callbacks that a subscription's resolver passes to the transport.
type subscriptionSource struct {
	followFeed func(context.Context, feed.SendFunc) error
	// enqueueMessage sends the update's message to gqlgen's channel. It returns false if the update has no message.
	enqueueMessage func(*feed.Update) bool
}

type subscriptionSourceKey struct{}

// Subscribe returns the channel that a subscription's resolver must return. The transport calls
// followFeed once, and buildMessage for each update. buildMessage must depend only on the token's
// scope and on arguments other than the cursor, since identical subscriptions share its result.
func Subscribe[T any](ctx context.Context, followFeed func(context.Context, feed.SendFunc) error, buildMessage func(*feed.Update) (T, bool)) <-chan T {
	messages := make(chan T, 1)
	*ctx.Value(subscriptionSourceKey{}).(*subscriptionSource) = subscriptionSource{followFeed: followFeed, enqueueMessage: func(update *feed.Update) bool {
		value, hasMessage := buildMessage(update)
		if hasMessage {
			messages <- value
		}
		return hasMessage
	}}
	return messages
}

// streamResults calls writeResult for each of operation's results, and returns nil after the last.
// It releases the decoding capacity of body before the first write, which a slow client can block.
func (h *Handler) streamResults(ctx context.Context, operation *graphql.OperationContext, body *reqbody.Body, writeResult func(result []byte) error) error {
	if operation.Operation.Operation != ast.Subscription {
		result, err := h.executeOperation(ctx, operation)
		if body.Release(); err != nil {
			return err
		}
		return writeResult(result)
	}
	body.EndDecoding()
	var source subscriptionSource
	nextResponse, ctx := h.executor.DispatchOperation(context.WithValue(ctx, subscriptionSourceKey{}, &source), operation)
	if source.followFeed == nil {
		if response := nextResponse(ctx); response != nil && len(response.Errors) > 0 {
			return response.Errors[0]
		}
		return context.Cause(ctx)
	}
	key, done := computeSharingKey(ctx, operation), ctx.Done()
	return source.followFeed(ctx, func(update *feed.Update) error {
		// If another subscriber has rendered update, no code below checks ctx, so a revoked token is detected here.
		select {
		case <-done:
			return context.Cause(ctx)
		default:
		}
		result, err := update.Render(key, func() ([]byte, error) {
			if !source.enqueueMessage(update) {
				return nil, nil
			}
			// A result that the cancellation of ctx truncated must not be shared with other subscribers.
			if response := nextResponse(ctx); ctx.Err() == nil && response != nil {
				return encodeResponse(response), findFatalError(response)
			}
			return nil, context.Cause(ctx)
		})
		if err != nil || result == nil {
			return err
		}
		return writeResult(result)
	})
}

// findFatalError returns the error that left response without data, or without a part that a retry
// would return. Such an error ends the subscription, since later messages depend on this one.
func findFatalError(response *graphql.Response) error {
	for _, err := range response.Errors {
		if cause := db.ClassifyError(err); apperror.HasCode(cause, errorcode.Unavailable) || apperror.HasCode(cause, errorcode.FailedPrecondition) {
			return err
		}
	}
	// The data is an object with one field.
	if len(response.Errors) > 0 && (response.Data == nil || bytes.HasSuffix(response.Data, []byte(":null}"))) {
		return response.Errors[0]
	}
	return nil
}

// computeSharingKey returns a key that is equal for subscriptions that render an update to the same bytes.
func computeSharingKey(ctx context.Context, operation *graphql.OperationContext) unique.Handle[string] {
	variables := maps.Clone(operation.Variables)
	for _, field := range graphql.CollectFields(operation, operation.Operation.SelectionSet, nil) {
		for _, argument := range field.Arguments {
			isCursor := argument.Name == "after" || argument.Name == "afterSeq"
			// Declared once and used once, the variable can have no other effect.
			if value := argument.Value; isCursor && value.Kind == ast.Variable && strings.Count(operation.RawQuery, "$"+value.Raw) == 2 {
				delete(variables, value.Raw)
			}
		}
	}
	return unique.Make(fmt.Sprintf("%#v %q %#v %q", auth.GetPrincipal(ctx).Scope(), operation.OperationName, variables, operation.RawQuery))
}
