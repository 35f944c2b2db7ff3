package graph

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"

	"github.com/vektah/gqlparser/v2/ast"

	"squadwatch/shared/event"
)

type detailsKey struct{}

// decodeDetails is the fast path for the most frequent request: one appendEvents whose events
// argument is a variable that contains only valid details. gqlgen decodes through maps and
// reflection, which costs as much as the rest of the append (see BenchmarkDecodeBatch).
// decodeDetails stores the events in the returned context and sets the variable to []. It leaves
// any other request unchanged, so that every error message comes from gqlgen.
func decodeDetails(ctx context.Context, operation *ast.OperationDefinition, variables map[string]jsontext.Value) context.Context {
	if operation == nil || len(operation.SelectionSet) != 1 {
		return ctx
	}
	field, ok := operation.SelectionSet[0].(*ast.Field)
	if !ok || field.Name != "appendEvents" {
		return ctx
	}
	argument := field.Arguments.ForName("events").Value
	if argument.Kind != ast.Variable {
		return ctx
	}
	var events []event.Event
	err := json.Unmarshal(variables[argument.Raw], &events, json.RejectUnknownMembers(true))
	if err != nil || len(events) == 0 || slices.ContainsFunc(events, requiresGqlgen) {
		return ctx
	}
	variables[argument.Raw] = jsontext.Value(`[]`)
	return context.WithValue(ctx, detailsKey{}, events)
}

// requiresGqlgen reports whether e is not a valid detail, or sets a field that DetailInput does not have.
func requiresGqlgen(e event.Event) bool {
	d := e.Detail
	return d == nil || e.Version != 0 || e.Seq != 0 || !e.RecordedAt.IsZero() || d.FirstSeq != 0 ||
		d.Tool != nil && (d.Tool.InputBytes != 0 || d.Tool.OutputBytes != 0) || e.Validate() != nil
}

// getDecodedDetails returns the events that decodeDetails stored in ctx, or nil.
func getDecodedDetails(ctx context.Context) []event.Event {
	events, _ := ctx.Value(detailsKey{}).([]event.Event)
	return events
}
