package graph

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/executor"
	"github.com/99designs/gqlgen/graphql/handler/extension"
	"github.com/99designs/gqlgen/graphql/handler/lru"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"squadwatch/graph/generated"
	"squadwatch/graph/transport"
	"squadwatch/server/api/auth"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// A guardedExecutor wraps gqlgen's executor with the query limits and access rules.
type guardedExecutor struct {
	*executor.Executor
	queries queryCache
}

// schema omits @defer, which gqlgen adds to every schema. The transports
// send one result for a query, in which a deferred field would stay null.
var schema = func() *ast.Schema {
	parsed := generated.NewExecutableSchema(generated.Config{}).Schema()
	delete(parsed.Directives, "defer")
	return parsed
}()

func newExecutor(services *Services) guardedExecutor {
	e := guardedExecutor{executor.New(generated.NewExecutableSchema(generated.Config{Schema: schema, Resolvers: rootResolver{services}})), newQueryCache()}
	e.SetQueryCache(e.queries)
	e.SetErrorPresenter(presentError)
	e.SetRecoverFunc(recoverPanic)
	e.Use(extension.Introspection{})
	return e
}

// Prepare implements transport.Executor.
func (e guardedExecutor) Prepare(ctx context.Context, request *transport.Request) (context.Context, *graphql.OperationContext, gqlerror.List) {
	if document, ok := e.queries.Get(ctx, request.Query); ok {
		ctx = decodeDetails(ctx, document.Operations.ForName(request.OperationName), request.Variables)
	} else if err := checkQuerySize(request.Query); err != nil {
		return ctx, nil, gqlerror.List{err}
	}
	params := &graphql.RawParams{Query: request.Query, OperationName: request.OperationName, Variables: map[string]any{}}
	for name, raw := range request.Variables {
		// gqlgen accepts a json.Number as an Int but not a float64, and only version 1 has UseNumber.
		var variable any
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		if err := decoder.Decode(&variable); err != nil {
			return ctx, nil, gqlerror.List{gqlerror.Wrap(apperror.New(errorcode.Invalid, "invalid variable %q: %v", name, err))}
		}
		params.Variables[name] = variable
	}
	operation, errs := e.CreateOperationContext(graphql.StartOperationTrace(ctx), params)
	if errs != nil {
		if operation.Doc != nil && operation.Operation == nil && request.OperationName == "" {
			errs[0].Message = "the query has several operations; name one in operationName"
		}
		return ctx, nil, errs
	}
	if err := cmp.Or(checkAccess(auth.GetPrincipal(ctx), operation.Operation.SelectionSet), checkCost(operation), checkSubscription(operation)); err != nil {
		return ctx, nil, gqlerror.List{gqlerror.Wrap(err)}
	}
	return ctx, operation, nil
}

// checkSubscription rejects a subscription whose root field is skipped, which passes validation but which gqlgen cannot execute.
func checkSubscription(operation *graphql.OperationContext) error {
	if operation.Operation.Operation == ast.Subscription && len(graphql.CollectFields(operation, operation.Operation.SelectionSet, nil)) != 1 {
		return apperror.New(errorcode.Invalid, "a subscription needs exactly one field that is not skipped")
	}
	return nil
}

// DispatchOperation implements transport.Executor.
func (e guardedExecutor) DispatchOperation(ctx context.Context, operation *graphql.OperationContext) (graphql.ResponseHandler, context.Context) {
	counter := &costCounter{variables: operation.Variables}
	operation.ResolverMiddleware = counter.resolveField
	next, ctx := e.Executor.DispatchOperation(ctx, operation)
	return func(ctx context.Context) *graphql.Response {
		response := next(ctx)
		if counter.totalCost.Swap(0) > maxCost {
			return e.DispatchError(ctx, gqlerror.List{gqlerror.Wrap(errListsTooLong)})
		}
		return response
	}, ctx
}

// A queryCache caches valid queries of at most maxCachedQueryBytes. Longer ones usually contain inline data.
type queryCache struct{ *lru.LRU[*ast.QueryDocument] }

const (
	queryCacheSize      = 1000
	maxCachedQueryBytes = 8 << 10
)

func newQueryCache() queryCache { return queryCache{lru.New[*ast.QueryDocument](queryCacheSize)} }

func (c queryCache) Add(ctx context.Context, text string, document *ast.QueryDocument) {
	if len(text) <= maxCachedQueryBytes {
		c.LRU.Add(ctx, text, document)
	}
}
