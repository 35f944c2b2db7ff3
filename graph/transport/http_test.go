package transport

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"squadwatch/server/api/auth"
)

func encodeQuery(query string) string { return fmt.Sprintf(`{"query":%q}`, query) }

func TestHTTPResponses(t *testing.T) {
	const graphQLResponse = mediaTypeGraphQLResponse
	for _, test := range []struct {
		name, method, queryString, contentType, accept, body string
		isAnonymous                                          bool

		expectedStatus               int
		expectedBody, expectedHeader string
	}{
		{name: "POST", body: encodeQuery("{ok}"), expectedStatus: 200, expectedBody: queryResult, expectedHeader: "Cache-Control: no-store"},
		{name: "GET", method: "GET", queryString: "query={ok}&variables={}", expectedStatus: 200, expectedBody: queryResult},
		{name: "first supported media type", accept: "text/html, Application/GraphQL-Response+JSON;q=0.9, application/json", body: encodeQuery("{ok}"), expectedStatus: 200, expectedBody: queryResult, expectedHeader: "Content-Type: " + graphQLResponse},
		{name: "unpaired surrogate", body: `{"query":"{ok}","variables":{"text":"\ud83c"}}`, expectedStatus: 200, expectedBody: queryResult},
		{name: "no token", isAnonymous: true, body: encodeQuery("{ok}"), expectedStatus: 401, expectedBody: "UNAUTHENTICATED", expectedHeader: "WWW-Authenticate: Bearer"},
		{name: "PUT", method: "PUT", expectedStatus: 405, expectedBody: "PUT", expectedHeader: "Allow: GET, POST"},
		{name: "mutation by GET", method: "GET", queryString: "query=mutation{ok}", expectedStatus: 405, expectedBody: "POST", expectedHeader: "Allow: POST"},
		{name: "unsupported Content-Type", contentType: "text/plain", body: encodeQuery("{ok}"), expectedStatus: 415, expectedBody: "text/plain"},
		{name: "malformed JSON", body: `{"query"`, expectedStatus: 400, expectedBody: "not valid GraphQL JSON"},
		{name: "variables not an object", method: "GET", queryString: "query={ok}&variables=1", expectedStatus: 400, expectedBody: "not valid GraphQL JSON"},
		{name: "extensions not an object", body: `{"query":"{ok}","extensions":1}`, expectedStatus: 400, expectedBody: "not valid GraphQL JSON"},
		{name: "missing query", body: `{}`, expectedStatus: 400, expectedBody: "missing or empty"},
		{name: "body above the limit", body: strings.Repeat(" ", MaxRequestBytes+1), expectedStatus: 413, expectedBody: "limit of 16 MB"},
		{name: "syntax error as JSON", body: encodeQuery("{"), expectedStatus: 200, expectedBody: `{"errors":[{"message":"syntax error"`},
		{name: "syntax error as GraphQL response", accept: graphQLResponse, body: encodeQuery("{"), expectedStatus: 400, expectedBody: "syntax error"},
		{name: "forbidden field", accept: graphQLResponse, body: encodeQuery("{forbidden}"), expectedStatus: 403, expectedBody: "FORBIDDEN"},
		{name: "subscription without a stream", body: encodeQuery(subscriptionQuery), expectedStatus: 400, expectedBody: mediaTypeEventStream},
	} {
		t.Run(test.name, func(t *testing.T) {
			ctx := t.Context()
			if !test.isAnonymous {
				ctx = auth.WithPrincipal(ctx, &auth.Principal{Access: auth.Read})
			}
			request := httptest.NewRequestWithContext(ctx, cmp.Or(test.method, http.MethodPost), "/graphql?"+test.queryString, strings.NewReader(test.body))
			request.Header.Set("Content-Type", cmp.Or(test.contentType, mediaTypeJSON))
			request.Header.Set("Accept", test.accept)
			response := httptest.NewRecorder()
			New(&fakeExecutor{}, nil, defaultLimits).ServeHTTP(response, request)

			if response.Code != test.expectedStatus || !strings.Contains(response.Body.String(), test.expectedBody) {
				t.Errorf("got %d %s, expected %d with %q", response.Code, response.Body, test.expectedStatus, test.expectedBody)
			}
			if name, value, ok := strings.Cut(test.expectedHeader, ": "); ok && !strings.HasPrefix(response.Header().Get(name), value) {
				t.Errorf("header %s = %q, expected %q", name, response.Header().Get(name), value)
			}
		})
	}
}

// readBody returns the unread part of a response body.
func (f *fixture) readBody(body io.Reader) string {
	f.Helper()
	content, err := io.ReadAll(body)
	f.assertEqual("read error", err, nil)
	return string(content)
}
