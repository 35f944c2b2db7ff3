package roundtrip

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"squadwatch/shared/event"
	"squadwatch/shared/event/eventtest"
)

// frameSize is the recorder's limit on the JSON-encoded text of one frame.
const frameSize = 7 << 10

func pickOne[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// generateText returns text that does not repeat, with an encoded size near a multiple of unitSize.
func generateText(random *rand.Rand, unitSize int) string {
	type token struct {
		text        string
		encodedSize int
	}
	tokens := []token{{"抹茶", 6}, {"🍵", 4}, {"\x00", 6}, {"\n", 2}, {`"`, 2}, {`\`, 2}, {"<b>", 3}, {"\u2028", 3}}
	var text strings.Builder
	remaining := (1+random.IntN(3))*unitSize + pickOne(random, -1, 0, 1, 2, random.IntN(unitSize))
	for remaining > 16 {
		next, number := pickOne(random, tokens...), " "+strconv.Itoa(1000+random.IntN(9000))+" "
		text.WriteString(next.text + number)
		remaining -= next.encodedSize + len(number)
	}
	return text.String() + strings.Repeat(" ", remaining)
}

// generateTime returns the zero time or any time that the server accepts.
func generateTime(random *rand.Rand, now time.Time) time.Time {
	return pickOne(random,
		time.Time{}, now, event.MinTime, now.Add(event.MaxClockSkew-time.Minute),
		now.Add(-time.Duration(random.Int64N(int64(time.Hour)))).In(time.FixedZone("", 8*3600)),
		event.MinTime.Add(time.Duration(random.Int64N(int64(now.Sub(event.MinTime))))),
	)
}

// generateEvents returns count events of all kinds, followed by a run event and a final status.
func generateEvents(random *rand.Rand, count int) []event.Event {
	events := append(eventtest.GenerateEvents(random, count),
		event.Event{Run: &event.Run{Task: generateText(random, frameSize)}},
		event.Event{Status: &event.StatusChange{Status: pickOne(random, event.Succeeded, event.Failed, event.Cancelled)}})
	now := time.Now()
	for i := range events {
		e := &events[i]
		e.Key, e.At = "key-"+strconv.Itoa(i), generateTime(random, now)
		if e.Answer != nil {
			e.Answer.Text = generateText(random, frameSize)
		}
		if e.Detail == nil {
			continue
		}
		if e.Detail.Content != nil && random.IntN(2) == 0 {
			e.Detail.Content = new(generateText(random, frameSize))
		}
		if random.IntN(16) == 0 {
			e.Detail.Delta = generateText(random, frameSize)
		}
		if tool := e.Detail.Tool; tool != nil && random.IntN(4) == 0 {
			tool.Input, tool.Output = generateText(random, event.MaxInlineToolTextBytes), generateText(random, event.MaxInlineToolTextBytes)
		}
	}
	return events
}
