package graph

import (
	"context"
	"reflect"
	"sync/atomic"

	"github.com/99designs/gqlgen/graphql"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

var errListsTooLong = apperror.New(errorcode.LimitExceeded,
	"the response costs more than the limit of %d, since its runs have long lists; select less in them, or fewer nested lists", maxCost)

// A costCounter sums the cost of one response's unpaginated lists, such as Run.members and Run.steps. Their
// lengths are unknown before execution, and their elements link to the run, so a short query can multiply them.
type costCounter struct {
	variables map[string]any
	totalCost atomic.Int64
}

// resolveField resolves a field, and fails if it is a list that raises totalCost above maxCost.
func (c *costCounter) resolveField(ctx context.Context, resolve graphql.Resolver) (any, error) {
	result, err := resolve(ctx)
	if fieldContext := graphql.GetFieldContext(ctx); err == nil && fieldContext.Object == "Run" && fieldContext.Field.Definition.Type.Elem != nil {
		if c.totalCost.Add(int64(reflect.ValueOf(result).Len())*int64(computeCost(fieldContext.Field.Selections, c.variables))) > maxCost {
			return nil, errListsTooLong
		}
	}
	return result, err
}
