package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tidwall/gjson"

	"squadwatch/server/cli/client"
)

func TestStartRetriesLostResponseWithSameIdempotencyKey(t *testing.T) {
	keys := make(chan string, maxStartRetries+1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		keys <- gjson.GetBytes(body, "variables.input.idempotencyKey").Str
		if len(keys) == 1 {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, `{"data":{"startRun":{"id":"run-1"}}}`)
	}))
	defer server.Close()

	started, err := new(runFlags).startRun(t.Context(), client.New(server.URL, "token"))
	if err != nil || started.ID != "run-1" {
		t.Fatalf("start returned %+v, %v; expected run-1", started, err)
	}
	if first, second := <-keys, <-keys; first == "" || first != second {
		t.Errorf("idempotency keys are %q and %q; expected equal, non-empty keys", first, second)
	}
}
