package otlp

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// encodeExport returns an export of one tool span with extraCount empty attributes, keyed by isJSON.
func encodeExport(t testing.TB, extraCount int) map[bool][]byte {
	t.Helper()
	newAttributes := func(key, value string) []*commonpb.KeyValue {
		return []*commonpb.KeyValue{{Key: key, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: value}}}}
	}
	export := &tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{{
		Resource: &resourcepb.Resource{Attributes: newAttributes("service.name", "tides")},
		ScopeSpans: []*tracepb.ScopeSpans{{Spans: []*tracepb.Span{{
			TraceId: bytes.Repeat([]byte{1}, 16), SpanId: bytes.Repeat([]byte{2}, 8),
			Attributes: append(newAttributes("gen_ai.operation.name", "execute_tool"), slices.Repeat([]*commonpb.KeyValue{{}}, extraCount)...),
		}}}},
	}}}
	asProtobuf, err := proto.Marshal(export)
	asJSON, jsonErr := protojson.Marshal(export)
	if err != nil || jsonErr != nil {
		t.Fatal(err, jsonErr)
	}
	return map[bool][]byte{false: asProtobuf, true: asJSON}
}

func TestParseSpansReadsBothEncodingsAndRejectsTruncation(t *testing.T) {
	expected := map[string][]Span{"01010101010101010101010101010101": {
		{ID: "0202020202020202", Kind: ToolSpan, Name: "tool", Content: &SpanContent{Service: "tides"}},
	}}
	for isJSON, request := range encodeExport(t, 1) {
		if traces, err := ParseSpans(request, isJSON); err != nil || !reflect.DeepEqual(traces, expected) {
			t.Errorf("isJSON %v: got %+v, error %v", isJSON, traces, err)
		}
		for length := 1; length < len(request); length++ {
			if _, err := ParseSpans(request[:length], isJSON); err == nil {
				t.Errorf("isJSON %v: the first %d bytes were accepted", isJSON, length)
			}
		}
	}
}

func TestParseSpansLimitsNestedMessages(t *testing.T) {
	for isJSON, request := range encodeExport(t, maxNestedMessages) {
		if _, err := ParseSpans(request, isJSON); !apperror.HasCode(err, errorcode.LimitExceeded) {
			t.Errorf("isJSON %v: got %v, expected LimitExceeded", isJSON, err)
		}
	}
}
