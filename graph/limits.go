package graph

import (
	"math"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/errcode"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"
	"github.com/vektah/gqlparser/v2/parser"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/errorcode"
)

// Limits on one query. Fragments count each time they are spread.
const (
	maxTokens     = 100_000
	maxDepth      = 20
	maxSelections = 1000
	maxCost       = 500_000
)

// A field costs 1, or readCost if it reads the database or the disk. A list's selection
// set counts once for each requested element, or listWeight times if the list is not
// paginated. During execution, a costCounter counts such lists at their actual length.
const (
	readCost = 100
	// diffCost is for Run.diff and Run.changes, which read a whole workspace.
	diffCost   = 20_000
	listWeight = 5
)

// readFieldPageSizes maps each field that costs readCost to its default page size, or to 0 if it is not paginated.
var readFieldPageSizes = map[string]int{
	"Query.run": 0, "Query.runs": smallPageSize, "Query.session": 0, "Query.sessions": smallPageSize, "Query.tokens": smallPageSize,
	"Run.items": largePageSize, "Run.item": 0, "Run.events": pagination.MaxSize, "Run.snapshot": 0, "Run.files": largePageSize,
	"Run.changes": largePageSize, "Session.runs": smallPageSize, "Session.files": largePageSize, "ToolCall.wholeInput": 0, "ToolCall.wholeOutput": 0,
}

// checkQuerySize enforces maxTokens, maxDepth and maxSelections before validation, whose cost is superlinear in the size of query.
func checkQuerySize(query string) *gqlerror.Error {
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: query}, maxTokens)
	if err != nil {
		parseError := gqlerror.WrapIfUnwrapped(err)
		errcode.Set(parseError, errcode.ParseFailed)
		return parseError
	}
	size := querySize{fragments: document.Fragments}
	for _, operation := range document.Operations {
		size.addSelections(operation.SelectionSet, 1)
	}
	for _, fragment := range document.Fragments {
		size.addSelections(fragment.SelectionSet, 1)
	}
	switch {
	case size.deepestLevel > maxDepth:
		return gqlerror.Wrap(apperror.New(errorcode.LimitExceeded, "the query is nested too deep; the depth limit is %d", maxDepth))
	case size.selectionCount > maxSelections:
		return gqlerror.Wrap(apperror.New(errorcode.LimitExceeded, "the query has too many fields, or a fragment that spreads itself; the limit is %d", maxSelections))
	default:
		return nil
	}
}

type querySize struct {
	fragments                    ast.FragmentDefinitionList
	deepestLevel, selectionCount int
}

func (s *querySize) addSelections(set ast.SelectionSet, depth int) {
	for _, selection := range set {
		s.deepestLevel = max(s.deepestLevel, depth)
		if s.selectionCount++; s.selectionCount > maxSelections || depth > maxDepth {
			return
		}
		switch selection := selection.(type) {
		case *ast.Field:
			s.addSelections(selection.SelectionSet, depth+1)
		case *ast.InlineFragment:
			s.addSelections(selection.SelectionSet, depth)
		case *ast.FragmentSpread:
			if fragment := s.fragments.ForName(selection.Name); fragment != nil {
				s.addSelections(fragment.SelectionSet, depth)
			}
		}
	}
}

func checkCost(operation *graphql.OperationContext) error {
	if total := computeCost(operation.Operation.SelectionSet, operation.Variables); total > maxCost {
		return apperror.New(errorcode.LimitExceeded,
			"the query's cost is %.0f and the limit is %d; request smaller pages or fewer nested lists", total, maxCost)
	}
	return nil
}

// visitFields calls visit for each field of the validated set, expanding fragments.
func visitFields(set ast.SelectionSet, visit func(coordinate string, field *ast.Field)) {
	for _, selection := range set {
		switch selection := selection.(type) {
		case *ast.Field:
			visit(selection.ObjectDefinition.Name+"."+selection.Name, selection)
		case *ast.InlineFragment:
			visitFields(selection.SelectionSet, visit)
		case *ast.FragmentSpread:
			visitFields(selection.Definition.SelectionSet, visit)
		}
	}
}

func computeCost(set ast.SelectionSet, variables map[string]any) (total float64) {
	visitFields(set, func(coordinate string, field *ast.Field) {
		fieldCost, elementCount := 1.0, 1.0
		defaultPageSize, isRead := readFieldPageSizes[coordinate]
		if isRead {
			fieldCost = readCost
		}
		if coordinate == "Run.diff" || coordinate == "Run.changes" {
			fieldCost = diffCost
		}
		switch {
		case defaultPageSize > 0:
			elementCount = getPageSize(field, variables, defaultPageSize)
		case field.Definition.Type.Elem != nil && field.Name != "nodes" && !isIntrospection(field):
			elementCount = listWeight
		}
		total += fieldCost + elementCount*computeCost(field.SelectionSet, variables)
	})
	return total
}

func getPageSize(field *ast.Field, variables map[string]any, defaultSize int) float64 {
	size := float64(defaultSize)
	if first := field.Arguments.ForName("first"); first != nil {
		if argument, _ := first.Value.Value(variables); argument != nil {
			size, _ = graphql.UnmarshalFloat(argument) // Validation has rejected values that are not numbers.
		}
	}
	return math.Abs(size)
}
