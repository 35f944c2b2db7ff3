package graph

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/99designs/gqlgen/graphql"

	"squadwatch/graph/transport"
	"squadwatch/server/api/auth"
	"squadwatch/shared/event"
)

const (
	appendQuery = `mutation($events: [EventInput!]!) { appendEvents(runId: "r", events: $events) { lastSeq } }`
	// slowPathQuery is equivalent to appendQuery, but its inline fragment excludes it from the fast path.
	slowPathQuery = `mutation($events: [EventInput!]!) { ... { appendEvents(runId: "r", events: $events) { lastSeq } } }`
)

// decodeAppend returns the events that query would pass to the recorder, given eventsJSON as $events.
func decodeAppend(e guardedExecutor, query, eventsJSON string) (events []event.Event, accepted, usedFastPath bool) {
	ctx, operation, errs := e.Prepare(auth.WithPrincipal(context.Background(), &auth.Principal{Access: auth.Report}), &transport.Request{
		Query:     query,
		Variables: map[string]jsontext.Value{"events": jsontext.Value(eventsJSON)},
	})
	if errs != nil {
		return nil, false, false
	}
	next, ctx := e.DispatchOperation(ctx, operation)
	// DispatchOperation sets ResolverMiddleware, so this must follow it.
	operation.ResolverMiddleware = func(ctx context.Context, _ graphql.Resolver) (any, error) {
		events, accepted = getDecodedDetails(ctx), true
		usedFastPath = events != nil
		for _, input := range graphql.GetFieldContext(ctx).Args["events"].([]*event.Event) {
			events = append(events, *input)
		}
		return nil, context.Canceled
	}
	next(ctx)
	return events, accepted, usedFastPath
}

func TestFastPathDecodesTheSameEventsAsGqlgen(t *testing.T) {
	const item = `"category":"LOG","role":"a","stepId":"s","itemId":"i"`
	e := newExecutor(&Services{})
	decodeAppend(e, appendQuery, `[]`) // The fast path applies only to a cached query.
	for eventsJSON, expectsFastPath := range map[string]bool{
		`[{"key":"k","at":"2027-01-01T00:00:00Z","detail":{` + item + `,"delta":"\u0000\ud83c\udf75","done":true}}]`:                      true,
		`[{"key":null,"at":null,"phase":null,"detail":{` + item + `,"content":null,"tool":{"name":"t","durationMs":0,"exitCode":null}}}]`: true,
		`[{"key":"k","at":"2027-01-01T00:00:00Z","detail":{` + item + `,"delta":"\u0000\ud83c\udf75\ud83c","content":"","done":true}}]`:   false,

		`[{"detail":{` + item + `}},{"phase":{"name":"p","role":"a"}}]`: false,
		`[{"detail":{"delta":"x"},"detail":{` + item + `}}]`:            false,
		`[{"detail":{` + item + `,"began":3}}]`:                         false,
		`[{"detail":{` + item + `,"Delta":"x"}}]`:                       false,
		`[{"detail":{` + item + `,"unknown":1}}]`:                       false,
		`[{"detail":{` + item + `}},null]`:                              false,
		`[{"status":{"status":"SUCCEEDED"}}]`:                           false,
		`{"detail":{` + item + `}}`:                                     false,
		`null`:                                                          false,
	} {
		expected, expectedAccepted, _ := decodeAppend(e, slowPathQuery, eventsJSON)
		actual, accepted, usedFastPath := decodeAppend(e, appendQuery, eventsJSON)
		if accepted != expectedAccepted || !reflect.DeepEqual(actual, expected) {
			t.Errorf("%s: got %+v (accepted=%v), expected %+v (accepted=%v)", eventsJSON, actual, accepted, expected, expectedAccepted)
		}
		if usedFastPath != expectsFastPath {
			t.Errorf("%s: usedFastPath = %v, expected %v", eventsJSON, usedFastPath, expectsFastPath)
		}
	}
}

// BenchmarkDecodeBatch measures an appendEvents of 50 deltas, from the request's variables to the resolver's arguments.
func BenchmarkDecodeBatch(b *testing.B) {
	details := make([]string, 50)
	for i := range details {
		details[i] = fmt.Sprintf(`{"detail":{"category":"AGENT_THOUGHT","role":"writer","stepId":"work","itemId":"i%d","delta":%q}}`, i, strings.Repeat("word ", 8))
	}
	eventsJSON := "[" + strings.Join(details, ",") + "]"
	for _, variant := range []struct{ name, query string }{{"FastPath", appendQuery}, {"Gqlgen", slowPathQuery}} {
		b.Run(variant.name, func(b *testing.B) {
			e := newExecutor(&Services{})
			b.ReportAllocs()
			for b.Loop() {
				if events, _, _ := decodeAppend(e, variant.query, eventsJSON); len(events) != len(details) {
					b.Fatalf("decoded %d events, expected %d", len(events), len(details))
				}
			}
		})
	}
}
