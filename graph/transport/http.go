package transport

import (
	"cmp"
	"errors"
	"mime"
	"net/http"
	"strings"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"squadwatch/server/api/auth"
	"squadwatch/server/api/reqbody"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// The media types of a response. With mediaTypeJSON, an invalid query still has status 200.
const (
	mediaTypeJSON            = "application/json"
	mediaTypeGraphQLResponse = "application/graphql-response+json"
	mediaTypeEventStream     = "text/event-stream"
)

// serveHTTP follows the GraphQL over HTTP specification.
func (h *Handler) serveHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, mediaType := r.Context(), negotiateMediaType(r.Header.Get("Accept"))
	w.Header().Set("Cache-Control", "no-store")
	writeResponse := func(status int, body []byte) {
		w.Header().Set("Content-Type", strings.Replace(mediaType, mediaTypeEventStream, mediaTypeJSON, 1)+"; charset=utf-8")
		w.WriteHeader(status)
		_, _ = w.Write(body) // The client may have disconnected.
	}
	writeError := func(status int, err error) {
		writeResponse(cmp.Or(status, apperror.GetHTTPStatus(apperror.FromError(err).Code)), encodeResponse(&graphql.Response{Errors: h.presentError(ctx, err)}))
	}
	if err := auth.GetPrincipal(ctx).RequireAccess(auth.Read); err != nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		writeError(0, err)
		return
	}
	request, body, status, err := readRequest(w, r)
	defer body.Release()
	if err != nil {
		writeError(status, err)
		return
	}
	ctx, operation, errs := h.prepareOperation(ctx, request)
	isSubscription := errs == nil && operation.Operation.Operation == ast.Subscription
	if isSubscription || errs != nil {
		body.EndDecoding()
	}
	switch {
	case errs == nil && r.Method == http.MethodGet && operation.Operation.Operation == ast.Mutation:
		w.Header().Set("Allow", http.MethodPost)
		writeError(http.StatusMethodNotAllowed, apperror.New(errorcode.Invalid, "a mutation must be sent with POST"))
	case mediaType == mediaTypeEventStream || isSubscription && strings.Contains(r.Header.Get("Accept"), mediaTypeEventStream):
		if err := h.serveSSE(ctx, w, operation, errs, body); err != nil {
			writeError(0, err)
		}
	case errs != nil:
		writeResponse(getRequestErrorStatus(mediaType, errs), encodeResponse(&graphql.Response{Errors: errs}))
	case isSubscription:
		writeError(0, apperror.New(errorcode.Invalid, "a subscription needs WebSocket, or the header Accept: text/event-stream"))
	default:
		result, err := h.executeOperation(ctx, operation)
		if body.Release(); err != nil {
			writeError(0, err)
		} else {
			writeResponse(http.StatusOK, result)
		}
	}
}

// negotiateMediaType returns the first supported media type in the Accept header accept, or mediaTypeJSON.
func negotiateMediaType(accept string) string {
	for entry := range strings.SplitSeq(accept, ",") {
		name, _, _ := strings.Cut(entry, ";")
		switch name = strings.ToLower(strings.TrimSpace(name)); name {
		case mediaTypeJSON, mediaTypeGraphQLResponse, mediaTypeEventStream:
			return name
		}
	}
	return mediaTypeJSON
}

func getRequestErrorStatus(mediaType string, errs gqlerror.List) int {
	switch {
	case mediaType == mediaTypeJSON:
		return http.StatusOK
	case errs[0].Extensions["code"] == errorcode.Forbidden:
		return http.StatusForbidden
	default:
		return http.StatusBadRequest
	}
}

var errRequestTooLarge = apperror.New(errorcode.LimitExceeded, "the request is larger than the limit of %d MB", MaxRequestBytes>>20)

// readRequest decodes r. A nonzero status overrides the HTTP status of err's code.
// The caller must release body, also after an error.
func readRequest(w http.ResponseWriter, r *http.Request) (request *Request, body *reqbody.Body, status int, err error) {
	request = new(Request)
	switch r.Method {
	case http.MethodGet:
		query := r.URL.Query()
		request.Query, request.OperationName = query.Get("query"), query.Get("operationName")
		err = errors.Join(
			decodeJSON([]byte(cmp.Or(query.Get("variables"), "null")), &request.Variables),
			decodeJSON([]byte(cmp.Or(query.Get("extensions"), "null")), &request.Extensions))
	case http.MethodPost:
		if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != mediaTypeJSON {
			return nil, nil, http.StatusUnsupportedMediaType, apperror.New(errorcode.Invalid, "the Content-Type must be application/json, got %q", mediaType)
		}
		var content []byte
		if content, body, err = reqbody.ProcessBudget.ReadHTTP(w, r, MaxRequestBytes, false); apperror.HasCode(err, errorcode.LimitExceeded) {
			return nil, nil, 0, errRequestTooLarge
		} else if err != nil {
			return nil, nil, 0, err
		}
		err = decodeJSON(content, request)
	default:
		w.Header().Set("Allow", "GET, POST")
		return nil, nil, http.StatusMethodNotAllowed, apperror.New(errorcode.Invalid, "the HTTP method must be GET or POST, got %q", r.Method)
	}
	if err != nil {
		return nil, body, 0, apperror.New(errorcode.Invalid, "the request is not valid GraphQL JSON: %v", err)
	}
	if request.Query == "" {
		return nil, body, 0, apperror.New(errorcode.Invalid, `the request's "query" is missing or empty`)
	}
	return request, body, 0, nil
}
