package reqbody

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

func newSource(reader io.Reader) Source {
	return Source{Reader: reader, MaxBytes: MaxBodyBytes, SetDeadline: func(time.Time) {}}
}

func TestReadReturnsContentAtEveryBoundary(t *testing.T) {
	const maxBytes = 1 << 20
	budget := newBudget()
	for _, size := range []int{0, 1, smallBodyBytes, smallBodyBytes + 1, smallBodyBytes + 1 + chunkBytes, maxBytes, maxBytes + 1} {
		expected := bytes.Repeat([]byte("abcdefg"), size/7+1)[:size]
		var compressed bytes.Buffer
		writer := gzip.NewWriter(&compressed)
		if _, err := writer.Write(expected); err != nil || writer.Close() != nil {
			t.Fatal(err)
		}
		for isGzip, encoded := range map[bool][]byte{false: expected, true: compressed.Bytes()} {
			source := newSource(bytes.NewReader(encoded))
			source.MaxBytes, source.IsGzip = maxBytes, isGzip
			content, body, err := budget.Read(t.Context(), source)
			if size > maxBytes != apperror.HasCode(err, errorcode.LimitExceeded) || size <= maxBytes && (err != nil || !bytes.Equal(content, expected)) {
				t.Errorf("size %d, gzip %v: got %d bytes, error %v", size, isGzip, len(content), err)
			}
			body.Release()
		}
	}
	truncated := io.MultiReader(bytes.NewReader(make([]byte, maxBytes)), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, _, err := budget.Read(t.Context(), newSource(truncated)); !apperror.HasCode(err, errorcode.Invalid) || budget.bufferedBytes != 0 {
		t.Errorf("truncated body: error %v, bufferedBytes %d", err, budget.bufferedBytes)
	}
}

func TestStalledSendersTimeOutAndDoNotBlockSmallBodies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, payload, results := newBudget(), make([]byte, 63<<20), make(chan error, 2)
		for range cap(results) {
			client, server := net.Pipe()
			source := newSource(server)
			source.SetDeadline = func(deadline time.Time) { _ = server.SetReadDeadline(deadline) }
			go func() {
				_, _, err := budget.Read(t.Context(), source)
				results <- err
			}()
			if _, err := client.Write(payload); err != nil {
				t.Fatal(err)
			}
		}
		for size, expected := range map[int]error{100: nil, mediumBodyBytes: nil, 8 << 20: ErrBusy} {
			response := httptest.NewRecorder()
			request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", bytes.NewReader(payload[:size]))
			_, body, err := budget.ReadHTTP(response, request, MaxBodyBytes, false)
			if retryAfter := response.Header().Get("Retry-After"); !errors.Is(err, expected) || (retryAfter != "") != (expected != nil) {
				t.Errorf("size %d: error %v, Retry-After %q, expected %v", size, err, retryAfter, expected)
			}
			body.Release()
		}
		for range cap(results) {
			if err := <-results; !errors.Is(err, ErrTimeout) {
				t.Errorf("got %v, expected ErrTimeout", err)
			}
		}
		if budget.bufferedBytes != 0 {
			t.Errorf("bufferedBytes is %d, expected 0", budget.bufferedBytes)
		}
	})
}

func TestLargeBodiesQueueForDecoding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newBudget()
		release, err := budget.acquireDecoding(t.Context(), MaxBodyBytes)
		if err != nil {
			t.Fatal(err)
		}
		for size, expected := range map[int]error{1: nil, mediumBodyBytes: nil, mediumBodyBytes + 1: ErrBusy} {
			if _, err := budget.acquireDecoding(t.Context(), size); !errors.Is(err, expected) {
				t.Errorf("size %d: got %v, expected %v", size, err, expected)
			}
		}
		time.AfterFunc(decodeQueueTimeout/2, release)
		if _, err := budget.acquireDecoding(t.Context(), MaxBodyBytes); err != nil {
			t.Errorf("after the release: %v", err)
		}
	})
}
