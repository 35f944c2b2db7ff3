package transport

import (
	"context"
	"sync"

	"squadwatch/server/api/auth"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// A quota limits how many resources of one kind each token has open.
type quota struct {
	resourceName string
	limit        int

	mu           sync.Mutex
	countByToken map[string]int
}

func newQuota(resourceName string, limit int) *quota {
	return &quota{resourceName: resourceName, limit: limit, countByToken: map[string]int{}}
}

// acquire increments the count of ctx's token, or returns LimitExceeded. release is idempotent.
func (q *quota) acquire(ctx context.Context) (release func(), err error) {
	tokenID := auth.GetPrincipal(ctx).TokenID
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.countByToken[tokenID] >= q.limit {
		return nil, apperror.New(errorcode.LimitExceeded, "this token has %d %s open on this node, which is the limit", q.limit, q.resourceName)
	}
	q.countByToken[tokenID]++
	return sync.OnceFunc(func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.countByToken[tokenID]--; q.countByToken[tokenID] == 0 {
			delete(q.countByToken, tokenID)
		}
	}), nil
}
