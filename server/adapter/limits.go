package adapter

import (
	"crypto/sha256"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"squadwatch/shared/event"
)

// maxIDBytes is below event.MaxID, to allow for prefixes and suffixes.
const maxIDBytes = 120

// SanitizeID returns fallback if name is empty, name if it is a valid id, and otherwise a prefix
// of name with its hash. The result never aliases name, which would retain the input line.
func SanitizeID(name, fallback string) string {
	if name == "" {
		return fallback
	}
	if len(name) <= maxIDBytes && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl) {
		return strings.Clone(name)
	}
	readable := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return -1
		}
		return r
	}, event.TruncateEnd(name, maxIDBytes/4))
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s~%x", readable, sum[:8])
}

// TruncateToLimits truncates the texts of e, clamps its counts, and clears an out-of-range time or cost.
func TruncateToLimits(e *event.Event) {
	if !event.IsTimeInRange(e.At) {
		e.At = time.Time{}
	}
	switch {
	case e.Detail != nil:
		truncateDetail(e.Detail)
	case e.Member != nil:
		truncateTexts(event.MaxLineBytes, &e.Member.Name, &e.Member.Model)
		truncateTexts(event.MaxMessageBytes, &e.Member.Responsibilities)
	case e.Phase != nil:
		truncateTexts(event.MaxMessageBytes, &e.Phase.Message)
	case e.Stop != nil:
		truncateTexts(event.MaxMessageBytes, &e.Stop.Error)
	case e.Task != nil:
		truncateTexts(event.MaxMessageBytes, &e.Task.Command)
		clampCounts(&e.Task.ModelReadBytes)
	case e.Run != nil:
		truncateTexts(event.MaxPromptBytes, &e.Run.Task)
	case e.Answer != nil:
		truncateTexts(event.MaxTextBytes, &e.Answer.Text)
	case e.Status != nil:
		truncateTexts(event.MaxMessageBytes, &e.Status.Error)
	case e.Usage != nil:
		u := e.Usage
		truncateTexts(event.MaxLineBytes, &u.Model)
		clampCounts(&u.InputTokens, &u.CachedTokens, &u.OutputTokens)
		// Programs report an unknown cost as zero.
		if u.CostUSD != nil && !(*u.CostUSD > 0 && *u.CostUSD < 1e9) {
			u.CostUSD = nil
		}
	}
}

func truncateDetail(d *event.Detail) {
	truncateTexts(event.MaxLineBytes, &d.Title)
	truncateTexts(event.MaxTextBytes, &d.Delta, d.Content)
	if t := d.Tool; t != nil {
		truncateTexts(event.MaxLineBytes, &t.Name)
		truncateTexts(event.MaxTextBytes, &t.Input, &t.Output)
		clampCounts(t.DurationMs)
	}
}

// truncateTexts replaces the middle of each text longer than limit bytes with a marker.
func truncateTexts(limit int, texts ...*string) {
	for _, text := range texts {
		if text != nil && len(*text) > limit {
			marker := fmt.Sprintf("\n[cut from %d bytes]\n", len(*text))
			half := (limit - len(marker)) / 2
			*text = event.TruncateEnd(*text, half) + marker + event.TruncateStart(*text, half)
		}
	}
}

func clampCounts(counts ...*int) {
	for _, count := range counts {
		if count != nil {
			*count = min(max(*count, 0), math.MaxInt32)
		}
	}
}
