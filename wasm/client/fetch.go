package client

import (
	"context"
	"encoding/json/v2"
	"strconv"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/errorcode"
	"squadwatch/shared/jsonutil"
)

// A Request is a call to one of the server's plain HTTP routes.
type Request struct {
	// Method is GET by default.
	Method, Path      string
	ContentType, Body string
}

var errOffline = &Error{Code: Offline, Message: "the server cannot be reached"}

// Fetch returns the body of a successful response. It blocks, so call it off the UI goroutine.
func Fetch(ctx context.Context, request Request) ([]byte, error) {
	if app.IsServer {
		return nil, errOffline
	}
	abort := app.Window().Get("AbortController").New()
	defer context.AfterFunc(ctx, func() { abort.Call("abort") })()
	options := map[string]any{"signal": abort.Get("signal")}
	if request.Method != "" {
		options["method"] = request.Method
	}
	if request.ContentType != "" {
		options["headers"] = map[string]any{"Content-Type": request.ContentType}
		options["body"] = request.Body
	}

	reply, ok := awaitPromise(app.Window().Call("fetch", request.Path, options))
	var buffer app.Value
	if ok {
		buffer, ok = awaitPromise(reply.Call("arrayBuffer"))
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case !ok:
		return nil, errOffline
	}
	body := make([]byte, buffer.Get("byteLength").Int())
	app.CopyBytesToGo(body, app.Window().Get("Uint8Array").New(buffer))
	if !reply.Get("ok").Bool() {
		return nil, parseErrorResponse(reply.Get("status").Int(), body)
	}
	return body, nil
}

// PostJSON posts a value as JSON, and returns the body of a successful response.
func PostJSON(ctx context.Context, path string, value any) ([]byte, error) {
	body, err := json.Marshal(value, jsonutil.Lenient)
	if err != nil {
		return nil, err
	}
	return Fetch(ctx, Request{Method: "POST", Path: path, ContentType: "application/json", Body: string(body)})
}

// parseErrorResponse returns the error in a failed response. A body in another format comes from a proxy, and means Unavailable.
func parseErrorResponse(status int, body []byte) error {
	var errorResponse response[struct{}]
	if json.Unmarshal(body, &errorResponse, jsonutil.Lenient) == nil && len(errorResponse.Errors) > 0 {
		return errorResponse.Errors.getFirstError()
	}
	return &Error{Code: errorcode.Unavailable, Message: "the server answered with HTTP " + strconv.Itoa(status)}
}

// awaitPromise blocks until a promise settles, and reports whether it was fulfilled.
func awaitPromise(promise app.Value) (value app.Value, fulfilled bool) {
	settled := make(chan struct{})
	settle := func(ok bool) app.Func {
		return app.FuncOf(func(_ app.Value, args []app.Value) any {
			value, fulfilled = args[0], ok
			close(settled)
			return nil
		})
	}
	fulfil, reject := settle(true), settle(false)
	defer fulfil.Release()
	defer reject.Release()
	promise.Call("then", fulfil, reject)
	<-settled
	return value, fulfilled
}
