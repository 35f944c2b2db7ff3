package web

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/jsonutil"
	"squadwatch/wasm/client"
)

// executeQuery implements api.Source in process. It runs query as the principal in ctx.
func (s *Site) executeQuery(ctx context.Context, query string, variables client.Variables) (jsontext.Value, error) {
	body, err := json.Marshal(map[string]any{"query": query, "variables": variables}, jsonutil.Lenient)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "/graphql", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response := &responseBuffer{header: http.Header{}}
	s.graphQLHandler.ServeHTTP(response, request)

	var result struct {
		apperror.Response
		Data jsontext.Value
	}
	if err := json.Unmarshal(response.Bytes(), &result, jsonutil.Lenient); err != nil {
		return nil, fmt.Errorf("decoding the GraphQL response for a page: %w", err)
	}
	if len(result.Errors) > 0 {
		firstError := result.Errors[0]
		return nil, &client.Error{Code: firstError.Extensions.Code, Message: firstError.Message}
	}
	return result.Data, nil
}

// responseBuffer is an http.ResponseWriter that buffers the body. It discards the status, since errors are in the body.
type responseBuffer struct {
	bytes.Buffer
	header http.Header
}

func (b *responseBuffer) Header() http.Header { return b.header }
func (b *responseBuffer) WriteHeader(int)     {}
