package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"squadwatch/server/test/harness"
)

func TestEventsByHTTPAreAllOrNone(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	path := "/api/runs/" + n.OpenRun("By HTTP") + "/events"
	const good = `{"key":"a","detail":{"category":"LOG","role":"r","stepId":"s","itemId":"i","delta":"x"}}` + "\r\n"
	for _, step := range []struct {
		body, expected string
		status         int
	}{
		{good + "\n" + `{"phase":{"name":"go"}}`, "line 3: phase.role must not be empty", http.StatusBadRequest},
		{strings.Repeat(good, 5001), "at most 5000 events", http.StatusRequestEntityTooLarge},
		{"", `{"lastSeq":1}`, http.StatusOK},
		{"\uFEFF" + good + good, `{"lastSeq":2}`, http.StatusOK},
		{`{"status":{"status":"SUCCEEDED"}}`, `{"lastSeq":3}`, http.StatusOK},
		{good, `{"lastSeq":3}`, http.StatusOK},
		{`{"answer":{"text":"late"}}`, "has ended", http.StatusConflict},
	} {
		if actual := n.SendHTTP(http.MethodPost, path, step.body); actual.Status != step.status || !strings.Contains(actual.Body, step.expected) {
			t.Errorf("%.100q: got %d %s, want %q", step.body, actual.Status, actual.Body, step.expected)
		}
	}
}

// encodeTracesAsProtobuf turns an OTLP JSON request of one span into gzipped protobuf.
func encodeTracesAsProtobuf(t *testing.T, request string) string {
	t.Helper()
	var data otlp.TracesData
	if err := protojson.Unmarshal([]byte(request), &data); err != nil {
		t.Fatal(err)
	}
	span := data.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans()[0]
	for _, id := range []*[]byte{&span.TraceId, &span.SpanId, &span.ParentSpanId} {
		*id, _ = hex.DecodeString(base64.StdEncoding.EncodeToString(*id))
	}
	encoded, _ := proto.Marshal(&data)
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	if _, err := writer.Write(encoded); err != nil || writer.Close() != nil {
		t.Fatal(err)
	}
	return zipped.String()
}

func TestTracesArriveInAnyOrderAtAnyNode(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{})
	peer := n.StartPeer()
	send := func(to *harness.Node, body string, headers ...string) string {
		t.Helper()
		actual := to.SendHTTP(http.MethodPost, "/v1/traces", body, headers...)
		if actual.Status != http.StatusOK {
			t.Fatalf("got %d %s", actual.Status, actual.Body)
		}
		return actual.Body
	}
	spans := readFixtureLines(t, "otel/bridge.jsonl")
	for _, span := range spans[:3] {
		send(n, encodeTracesAsProtobuf(t, span), "Content-Type", "application/x-protobuf", "Content-Encoding", "gzip")
	}
	n.Kill()
	// A retry, then the root, then two late spans.
	for _, span := range slices.Concat(spans[:1], spans[5:], spans[3:5]) {
		send(peer, span, "Content-Type", "application/json")
	}
	runs := peer.Do(`{ runs { nodes { id } } }`, nil).Get("runs.nodes").Array()
	if len(runs) != 1 {
		t.Fatalf("got %d runs", len(runs))
	}
	findSample(t, "otel/bridge").CheckState(t, peer.AwaitEnd(runs[0].Get("id").Str))
	if late := send(peer, spans[0]); gjson.Get(late, "partialSuccess.rejectedSpans").Int() != 1 {
		t.Errorf("a span after the end gave %s", late)
	}
	if actual := peer.SendHTTP(http.MethodPost, "/v1/traces", "{oops"); actual.Status != http.StatusBadRequest {
		t.Errorf("a broken body gave %d %s", actual.Status, actual.Body)
	}
}
