// Package reqbody reads request bodies within one memory budget.
//
// A body is first buffered, and is charged only for the bytes that have arrived.
// Once complete, it waits for capacity to be decoded and processed, which takes
// several times its size. A slow sender therefore never holds decoding capacity.
package reqbody

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

const (
	// smallBodyBytes is the prefix of each body that is buffered without a charge, like the connection's own buffers.
	smallBodyBytes = 32 << 10
	// mediumBodyBytes is the largest body that may use reservedBufferBytes.
	mediumBodyBytes = 2 << 20
	// MaxBodyBytes is the largest body that a Budget accepts.
	MaxBodyBytes = 64 << 20

	maxBufferBytes      = 160 << 20
	reservedBufferBytes = 32 << 20

	// The total size of the bodies of each size class that are decoded concurrently.
	smallDecodeBytes  = 4 << 20
	mediumDecodeBytes = 12 << 20
	largeDecodeBytes  = MaxBodyBytes

	decodeQueueTimeout = 10 * time.Second
)

// ErrBusy is returned for a body that exceeds the budget's available capacity.
var ErrBusy = apperror.New(errorcode.Unavailable, "the server's memory budget for request bodies is in use; retry the request")

// A Budget bounds the total size of the bodies that are buffered and decoded.
type Budget struct {
	// Each size class has its own queue, so that a small body never waits for a larger one.
	smallQueue, mediumQueue, largeQueue *semaphore.Weighted

	mu            sync.Mutex
	bufferedBytes int
}

// ProcessBudget is shared by all routes, since they share the process's memory.
var ProcessBudget = newBudget()

func newBudget() *Budget {
	return &Budget{
		smallQueue:  semaphore.NewWeighted(smallDecodeBytes),
		mediumQueue: semaphore.NewWeighted(mediumDecodeBytes),
		largeQueue:  semaphore.NewWeighted(largeDecodeBytes),
	}
}

// growBuffer charges byteCount more bytes to body. It does not wait, since partial bodies would deadlock.
// On failure it releases the body's charge atomically, so that one of several competing bodies always completes.
func (b *Budget) growBuffer(body *Body, byteCount int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	limit := maxBufferBytes
	if body.chargedBytes+byteCount > mediumBodyBytes {
		limit -= reservedBufferBytes
	}
	if b.bufferedBytes+byteCount > limit {
		b.bufferedBytes -= body.chargedBytes
		body.chargedBytes = 0
		return ErrBusy
	}
	b.bufferedBytes += byteCount
	body.chargedBytes += byteCount
	return nil
}

func (b *Budget) releaseBuffer(body *Body) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bufferedBytes -= body.chargedBytes
	body.chargedBytes = 0
}

// acquireDecoding waits up to decodeQueueTimeout for the capacity to decode size bytes.
func (b *Budget) acquireDecoding(ctx context.Context, size int) (release func(), err error) {
	queue := b.largeQueue
	if size <= smallBodyBytes {
		queue = b.smallQueue
	} else if size <= mediumBodyBytes {
		queue = b.mediumQueue
	}
	if !queue.TryAcquire(int64(size)) {
		ctx, cancel := context.WithTimeout(ctx, decodeQueueTimeout)
		defer cancel()
		if queue.Acquire(ctx, int64(size)) != nil {
			return nil, ErrBusy
		}
	}
	return func() { queue.Release(int64(size)) }, nil
}
