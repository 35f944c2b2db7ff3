package graph

import (
	"context"

	"squadwatch/graph/model"
	"squadwatch/server/api/auth"
	"squadwatch/server/platform/pagination"
)

func (r queryResolver) Tokens(ctx context.Context, first *int, after *string) (*model.TokenConnection, error) {
	nodes, pageInfo, err := readPage(first, after, smallPageSize, func(page pagination.Page) (pagination.List[*auth.Token], error) {
		return r.Auth.ListTokens(ctx, getScope(ctx), page)
	}, func(t *auth.Token) *model.Token {
		return &model.Token{
			ID: t.ID, Name: t.Name, Access: t.Access, Project: t.Project, Role: model.NullIfZero(t.Role),
			CreatedAt: t.CreatedAt, ExpiresAt: t.ExpiresAt,
		}
	})
	return &model.TokenConnection{Nodes: nodes, PageInfo: pageInfo}, err
}

func (r mutationResolver) CreateToken(ctx context.Context, input model.CreateTokenInput) (*model.CreatedToken, error) {
	created, err := r.Auth.CreateToken(ctx, auth.Token{
		Name: input.Name, Access: input.Access, Project: derefOrZero(input.Project), Role: derefOrZero(input.Role), ExpiresAt: input.ExpiresAt,
	})
	if err != nil {
		return nil, err
	}
	return &model.CreatedToken{ID: created.ID, Secret: created.Secret, PairingPath: model.NullIfZero(created.PairingPath)}, nil
}

func (r mutationResolver) RevokeToken(ctx context.Context, id string) (bool, error) {
	return true, r.Auth.RevokeToken(ctx, id)
}
