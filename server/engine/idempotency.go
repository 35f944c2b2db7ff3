package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/store"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

const maxIdempotencyKeyBytes = 200

// mutateOnce calls mutate unless a request with clientKey has been committed, in which case it returns that request's run.
// request lists the mutation's name and arguments. mutate must pass its key, which is nil if
// clientKey is empty, to InsertIdempotencyKey in the transaction that commits its changes.
func (e *Engine) mutateOnce(ctx context.Context, scope store.Scope, clientKey string, request []string, mutate func(*state.IdempotencyKey) (*store.Run, error)) (*store.Run, error) {
	if clientKey == "" {
		return mutate(nil)
	}
	if len(clientKey) > maxIdempotencyKeyBytes {
		return nil, apperror.New(errorcode.Invalid, "idempotencyKey is %d bytes long; the limit is %d", len(clientKey), maxIdempotencyKeyBytes)
	}
	// clientKey salts RequestHash, since the arguments may contain secrets.
	key := &state.IdempotencyKey{KeyHash: hashStrings(scope.Project, clientKey), RequestHash: hashStrings(append([]string{clientKey}, request...)...)}
	for {
		if run, err := e.stateMachine.Repository.FindRunByIdempotencyKey(ctx, scope, key); run != nil || err != nil {
			return run, err
		}
		if run, err := mutate(key); !errors.Is(err, state.ErrDuplicateRequest) {
			return run, err
		}
	}
}

func hashStrings(values ...string) []byte {
	var encoded []byte
	for _, value := range values {
		encoded = fmt.Appendf(encoded, "%d:%s", len(value), value)
	}
	sum := sha256.Sum256(encoded)
	return sum[:]
}

func formatLimits(limits state.Limits) string {
	return fmt.Sprintf("%d %d %d", limits.Turns, limits.Tokens, limits.Time)
}
