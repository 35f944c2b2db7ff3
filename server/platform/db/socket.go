package db

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// writeChunkBytes splits a large write, so that a slow transfer registers progress.
const writeChunkBytes = 256 << 10

// A socket is a database connection's transport, below TLS. It records the I/O state that the watchdog samples.
type socket struct {
	net.Conn
	onClose func()
	// backendID holds the value of backendIDSQL once the session has reported it.
	backendID atomic.Value
	// transferCount is the number of reads and writes that have transferred data.
	transferCount atomic.Uint64
	pendingIO     atomic.Int32
	// responsePending is true from a write until the next read, and inQuery until the end of a query's result.
	responsePending, inQuery atomic.Bool

	// Only the watchdog's goroutine accesses these.
	sampledTransferCount            uint64
	inactiveTicks, failedCheckCount int
}

func (s *socket) Read(buffer []byte) (int, error) {
	s.pendingIO.Add(1)
	defer s.pendingIO.Add(-1)
	byteCount, err := s.Conn.Read(buffer)
	if byteCount > 0 {
		s.responsePending.Store(false)
		s.transferCount.Add(1)
	}
	return byteCount, err
}

func (s *socket) Write(data []byte) (total int, err error) {
	s.pendingIO.Add(1)
	defer s.pendingIO.Add(-1)
	for chunk := range slices.Chunk(data, writeChunkBytes) {
		s.responsePending.Store(true)
		byteCount, err := s.Conn.Write(chunk)
		if total += byteCount; err != nil {
			return total, err
		}
		s.transferCount.Add(1)
	}
	return total, nil
}

func (s *socket) Close() error {
	s.onClose()
	return s.Conn.Close()
}

// isAwaitingResponse is false for a LISTEN connection that is blocked only on notifications.
func (s *socket) isAwaitingResponse() bool {
	return s.pendingIO.Load() > 0 && (s.responsePending.Load() || s.inQuery.Load())
}

func (s *socket) getBackendID() string {
	id, _ := s.backendID.Load().(string)
	return id
}

// getSocket returns the socket of a connection whose config newWatchdog instrumented.
func getSocket(conn *pgconn.PgConn) *socket {
	transport := conn.Conn()
	if encrypted, ok := transport.(*tls.Conn); ok {
		transport = encrypted.NetConn()
	}
	return transport.(*socket)
}

// queryTracer maintains socket.inQuery, which exposes a stall in the middle of a result.
type queryTracer struct{}

func (queryTracer) TraceQueryStart(ctx context.Context, conn *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	getSocket(conn.PgConn()).inQuery.Store(true)
	return ctx
}

func (queryTracer) TraceQueryEnd(_ context.Context, conn *pgx.Conn, _ pgx.TraceQueryEndData) {
	getSocket(conn.PgConn()).inQuery.Store(false)
}

func (queryTracer) TraceBatchStart(ctx context.Context, conn *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	getSocket(conn.PgConn()).inQuery.Store(true)
	return ctx
}

func (queryTracer) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}

func (queryTracer) TraceBatchEnd(_ context.Context, conn *pgx.Conn, _ pgx.TraceBatchEndData) {
	getSocket(conn.PgConn()).inQuery.Store(false)
}
