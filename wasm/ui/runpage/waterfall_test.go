package runpage

import (
	"math"
	"strings"
	"testing"
	"time"
)

func TestTickCountIsBoundedForAnyAxisLength(t *testing.T) {
	for length := time.Duration(math.MaxInt64); length >= time.Millisecond; length -= length / 10 {
		if count := strings.Count(timeAxis{duration: length}.renderTicks(), `class="tick"`); count < 1 || count > 6 {
			t.Errorf("an axis of length %v has %d ticks, expected 1 to 6", length, count)
		}
	}
}
