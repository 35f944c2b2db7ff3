// Package graph implements the GraphQL API. Its resolvers only translate between
// the schema and the packages under server, which hold the logic and the SQL.
// Before execution, an operation must pass the checks in limits.go and access.go.
package graph

import (
	"context"

	"squadwatch/graph/generated"
	"squadwatch/graph/model"
	"squadwatch/graph/transport"
	"squadwatch/server/api/auth"
	"squadwatch/server/engine"
	"squadwatch/server/eventlog/feed"
	"squadwatch/server/eventlog/recorder"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/pagination"
	"squadwatch/server/workspace"
	"squadwatch/server/workspace/gitrepo"
	"squadwatch/shared/errorcode"
)

// Services are the resolvers' dependencies.
type Services struct {
	Store        *store.Store
	Recorder     *recorder.Recorder
	Feed         *feed.Feed
	Engine       *engine.Engine
	Auth         *auth.Authenticator
	Workspaces   *workspace.Workspaces
	Repositories *gitrepo.Store
	ServerInfo   model.Server
}

// NewHandler returns the /graphql endpoint.
func NewHandler(services *Services, limits transport.Limits) *transport.Handler {
	return transport.New(newExecutor(services), services.Auth, limits)
}

type (
	rootResolver         struct{ *Services }
	queryResolver        rootResolver
	mutationResolver     rootResolver
	subscriptionResolver rootResolver
	runResolver          rootResolver
	sessionResolver      rootResolver
	taskResolver         rootResolver
	toolCallResolver     rootResolver
)

func (r rootResolver) Query() generated.QueryResolver               { return queryResolver(r) }
func (r rootResolver) Mutation() generated.MutationResolver         { return mutationResolver(r) }
func (r rootResolver) Subscription() generated.SubscriptionResolver { return subscriptionResolver(r) }
func (r rootResolver) Run() generated.RunResolver                   { return runResolver(r) }
func (r rootResolver) Session() generated.SessionResolver           { return sessionResolver(r) }
func (r rootResolver) Task() generated.TaskResolver                 { return taskResolver(r) }
func (r rootResolver) ToolCall() generated.ToolCallResolver         { return toolCallResolver(r) }

func getScope(ctx context.Context) store.Scope { return auth.GetPrincipal(ctx).Scope() }

// derefOrZero returns *optional, or the zero value if optional is nil.
func derefOrZero[T any](optional *T) (v T) {
	if optional != nil {
		v = *optional
	}
	return v
}

// The default page sizes.
const (
	smallPageSize = 50
	largePageSize = 100
)

// validateCount returns *argument, which must be in [0, maxValue], or defaultValue if argument is nil.
func validateCount(name string, argument *int, defaultValue, maxValue int) (int, error) {
	if argument == nil {
		return defaultValue, nil
	}
	if *argument < 0 {
		return 0, apperror.New(errorcode.Invalid, "%s must not be negative, got %d", name, *argument)
	}
	if *argument > maxValue {
		return 0, apperror.New(errorcode.LimitExceeded, "%s is %d; the limit is %d", name, *argument, maxValue)
	}
	return *argument, nil
}

// readPage reads one page of a list and converts its nodes.
func readPage[From, To any](first *int, after *string, defaultSize int, readList func(pagination.Page) (pagination.List[From], error), convert func(From) To) ([]To, *model.PageInfo, error) {
	size, err := validateCount("first", first, defaultSize, pagination.MaxSize)
	if err != nil {
		return nil, nil, err
	}
	list, err := readList(pagination.Page{First: size, After: derefOrZero(after)})
	if err != nil {
		return nil, nil, err
	}
	return model.MapSlice(list.Nodes, convert), &model.PageInfo{HasNextPage: list.HasNextPage, EndCursor: model.NullIfZero(list.EndCursor)}, nil
}

func toRunModel(run *store.Run, err error) (*model.Run, error) {
	if err != nil {
		return nil, err
	}
	return model.NewRun(run), nil
}

// ignoreNotFound converts a NotFound error to a null result.
func ignoreNotFound[T any](result *T, err error) (*T, error) {
	if apperror.HasCode(err, errorcode.NotFound) {
		return nil, nil
	}
	return result, err
}
