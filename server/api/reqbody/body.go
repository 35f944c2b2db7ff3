package reqbody

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"time"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

const (
	chunkBytes = 64 << 10
	// chunkTimeout and receiveTimeout bound the arrival of one chunk and of all chunks.
	chunkTimeout   = 30 * time.Second
	receiveTimeout = 5 * time.Minute
	// forceGCBytes is the body size from which garbage is collected before the next body is decoded.
	forceGCBytes = 24 << 20
)

// ErrTimeout is returned for a body that arrives too slowly.
var ErrTimeout = apperror.New(errorcode.Unavailable, "the request body timed out: the limits are %v for each %d KiB and %v in total; retry the request",
	chunkTimeout, chunkBytes>>10, receiveTimeout)

// A Source is an unread request body.
type Source struct {
	Reader io.Reader
	// MaxBytes bounds the body before and after decompression. It must not exceed MaxBodyBytes.
	MaxBytes int
	IsGzip   bool
	// SetDeadline makes reads fail after the given time. The zero time clears the deadline.
	SetDeadline func(time.Time)
}

// A Body is the capacity that one request has reserved from a Budget, until Release. A nil Body reserves none.
type Body struct {
	budget          *Budget
	chargedBytes    int
	decodedBytes    int
	releaseDecoding func()
}

// EndDecoding releases the decoding capacity and keeps the buffer charge, for a request that stays open.
func (b *Body) EndDecoding() {
	if b == nil || b.releaseDecoding == nil {
		return
	}
	if b.decodedBytes >= forceGCBytes {
		runtime.GC()
	}
	b.releaseDecoding()
	b.releaseDecoding = nil
}

// Release returns all reserved capacity to the budget. It is idempotent.
func (b *Body) Release() {
	if b.EndDecoding(); b != nil && b.chargedBytes > 0 {
		b.budget.releaseBuffer(b)
	}
}

// Read returns the decompressed content of source. On success the caller must release the Body after processing it.
func (b *Budget) Read(ctx context.Context, source Source) ([]byte, *Body, error) {
	body := &Body{budget: b}
	content, err := body.readContent(ctx, source)
	if err != nil {
		body.Release()
		return nil, nil, err
	}
	return content, body, nil
}

func (b *Body) readContent(ctx context.Context, source Source) ([]byte, error) {
	chunks, size, err := b.receiveChunks(source)
	if err == nil && source.IsGzip {
		// The first pass only measures, so that the size is known before memory is allocated.
		size, err = decompressChunks(io.Discard, chunks, source.MaxBytes)
	}
	if err != nil {
		return nil, err
	}
	if b.releaseDecoding, err = b.budget.acquireDecoding(ctx, size); err != nil {
		return nil, err
	}
	b.decodedBytes = size
	switch {
	case source.IsGzip:
		content := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		_, err := decompressChunks(content, chunks, source.MaxBytes)
		return content.Bytes(), err
	case len(chunks) == 1:
		return chunks[0], nil
	default:
		return bytes.Join(chunks, nil), nil
	}
}

func (b *Body) receiveChunks(source Source) (chunks [][]byte, size int, err error) {
	prefix, err := io.ReadAll(io.LimitReader(source.Reader, smallBodyBytes+1))
	chunks, size = [][]byte{prefix}, len(prefix)
	if err != nil || size <= smallBodyBytes {
		return chunks, size, classifyReadError(err)
	}
	finalDeadline := time.Now().Add(receiveTimeout)
	for err == nil && size <= source.MaxBytes {
		source.SetDeadline(time.Now().Add(min(chunkTimeout, time.Until(finalDeadline))))
		if err := b.budget.growBuffer(b, chunkBytes); err != nil {
			return nil, 0, err
		}
		// io.ReadFull would not distinguish a short last chunk from a truncated body.
		chunk, length := make([]byte, chunkBytes), 0
		for length < len(chunk) && err == nil {
			var count int
			count, err = source.Reader.Read(chunk[length:])
			length += count
		}
		chunks, size = append(chunks, chunk[:length]), size+length
	}
	if size > source.MaxBytes {
		return nil, 0, newTooLargeError(source.MaxBytes)
	}
	if err != io.EOF { //nolint:errorlint // A wrapped io.EOF is a lost connection, not the end of the body.
		return nil, 0, classifyReadError(err)
	}
	source.SetDeadline(time.Time{})
	return chunks, size, nil
}

func decompressChunks(out io.Writer, chunks [][]byte, maxBytes int) (int, error) {
	compressed := net.Buffers(slices.Clone(chunks))
	reader, err := gzip.NewReader(&compressed)
	if err != nil {
		return 0, apperror.New(errorcode.Invalid, "the body is not gzip: %v", err)
	}
	size, err := io.Copy(out, io.LimitReader(reader, int64(maxBytes)+1))
	if size > int64(maxBytes) {
		return 0, newTooLargeError(maxBytes)
	}
	return int(size), classifyReadError(err)
}

func classifyReadError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return ErrTimeout
	default:
		return apperror.New(errorcode.Invalid, "the body cannot be read: %v", err)
	}
}

func newTooLargeError(maxBytes int) error {
	return apperror.New(errorcode.LimitExceeded, "the request is larger than the limit of %d MiB", maxBytes>>20)
}
