package graph

import (
	"context"
	"time"

	"squadwatch/graph/model"
	"squadwatch/server/api/auth"
	"squadwatch/server/engine/definition"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/pagination"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

func (r queryResolver) Run(ctx context.Context, id string) (*model.Run, error) {
	return ignoreNotFound(toRunModel(r.Store.GetRun(ctx, getScope(ctx), id)))
}

func (r queryResolver) Runs(ctx context.Context, first *int, after *string, status *event.RunStatus,
	squad, role, project *string, since, until *time.Time, search *string,
) (*model.RunConnection, error) {
	filter := store.RunFilter{
		Status: derefOrZero(status), Squad: derefOrZero(squad), Role: derefOrZero(role), Project: derefOrZero(project),
		Since: derefOrZero(since), Until: derefOrZero(until), Search: derefOrZero(search),
	}
	// Filtering by a field discloses its value, as selecting it does.
	if tokenRole := getScope(ctx).Role; tokenRole != "" && (filter.Squad != "" || filter.Role != "" && filter.Role != tokenRole) {
		return nil, apperror.New(errorcode.Forbidden, "a token that is confined to a role cannot filter by squad or by another role")
	}
	return r.listRuns(ctx, filter, first, after)
}

func (s *Services) listRuns(ctx context.Context, filter store.RunFilter, first *int, after *string) (*model.RunConnection, error) {
	nodes, pageInfo, err := readPage(first, after, smallPageSize, func(page pagination.Page) (pagination.List[*store.Run], error) {
		return s.Store.ListRuns(ctx, getScope(ctx), filter, page)
	}, model.NewRun)
	return &model.RunConnection{Nodes: nodes, PageInfo: pageInfo}, err
}

func (r queryResolver) Session(ctx context.Context, id string) (*model.Session, error) {
	session, err := r.Store.Sessions.Get(ctx, getScope(ctx), id)
	return ignoreNotFound(toSessionModel(session), err)
}

func toSessionModel(session *store.Session) *model.Session { return &model.Session{Session: session} }

func (r queryResolver) Sessions(ctx context.Context, first *int, after *string) (*model.SessionConnection, error) {
	nodes, pageInfo, err := readPage(first, after, smallPageSize, func(page pagination.Page) (pagination.List[*store.Session], error) {
		return r.Store.Sessions.List(ctx, getScope(ctx), page)
	}, toSessionModel)
	return &model.SessionConnection{Nodes: nodes, PageInfo: pageInfo}, err
}

func (r queryResolver) Squads(context.Context) ([]*model.Squad, error) {
	return model.MapSlice(r.Engine.ListSquads(), func(s *definition.Squad) *model.Squad {
		return &model.Squad{Name: s.Name, Description: s.Description, Roles: s.Roles(), Tools: s.Tools()}
	}), nil
}

func (queryResolver) Viewer(ctx context.Context) (*model.Viewer, error) {
	principal := auth.GetPrincipal(ctx)
	return &model.Viewer{Name: principal.Name, Access: principal.Access, Project: model.NullIfZero(principal.Project), Role: model.NullIfZero(principal.Role)}, nil
}

func (r queryResolver) Server(context.Context) (*model.Server, error) { return &r.ServerInfo, nil }
