package store

import (
	"fmt"

	"github.com/klauspost/compress/zstd"
)

// minCompressedBytes is the size from which a log row is compressed.
const minCompressedBytes = 4 << 10

// These constructors fail only for invalid options.
var (
	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(256<<10), zstd.WithEncoderConcurrency(2))
	decompressor, _ = zstd.NewReader(nil)
)

func compress(data []byte) []byte { return compressor.EncodeAll(data, make([]byte, 0, len(data)/3)) }

// decompressIfSet returns the content of a pair of columns, of which compressed is null if the value is stored in plain.
func decompressIfSet(plain, compressed []byte) ([]byte, error) {
	if compressed == nil {
		return plain, nil
	}
	data, err := decompressor.DecodeAll(compressed, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot decompress a stored value of %d bytes: %w", len(compressed), err)
	}
	return data, nil
}
