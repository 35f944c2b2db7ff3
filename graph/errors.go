package graph

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/db"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

// maxErrorBytes limits the length of an error message, since gqlgen's messages can quote the input.
const maxErrorBytes = 2 << 10

// presentError assigns err a stable code. It logs the message of an internal error instead of returning it.
func presentError(ctx context.Context, err error) *gqlerror.Error {
	presented := *graphql.DefaultErrorPresenter(ctx, err)
	if presented.Extensions["code"] != nil {
		if len(presented.Path) > 1 && presented.Path[:1].String() == "variable" {
			presented.Message, presented.Path = presented.Path[1:].String()+": "+presented.Message, nil
		}
		presented.Message = event.TruncateEnd(presented.Message, maxErrorBytes)
		return &presented
	}
	appError := apperror.FromError(db.ClassifyError(err))
	switch field := graphql.GetFieldContext(ctx); {
	case appError.Code != errorcode.Internal:
	case field != nil && len(presented.Path) > len(field.Path()) && slices.Equal(presented.Path[:len(field.Path())], field.Path()):
		// Only an error in unmarshaling an argument has a path longer than the field's.
		appError = &apperror.Error{Code: errorcode.Invalid, Message: presented.Path[len(field.Path()):].String() + ": " + presented.Message}
	case !errors.Is(err, context.Canceled):
		slog.ErrorContext(ctx, "a GraphQL field failed", "path", presented.Path.String(), "error", err)
	}
	presented.Message, presented.Extensions = event.TruncateEnd(appError.Message, maxErrorBytes), map[string]any{"code": appError.Code}
	return &presented
}

func recoverPanic(_ context.Context, cause any) error {
	return fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
}
