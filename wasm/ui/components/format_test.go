package components

import (
	"testing"
	"time"

	"squadwatch/shared/event"
)

func TestFormats(t *testing.T) {
	now := time.Date(2026, 3, 20, 12, 0, 0, 0, time.Local)
	for _, c := range [][2]string{
		{FormatDuration(0), "<1ms"},
		{FormatElapsed(999 * time.Millisecond), "<1s"},
		{FormatOffset(-time.Second), "0:00"},
		{FormatOffset(133 * time.Second), "2:13"},
		{FormatOffset(3909 * time.Second), "1:05:09"},
		{English.FormatDateTime(now), "Mar 20, 2026 12:00:00"},
		{GetDisplayTime(event.Interrupted, now, now.Add(time.Hour)).String(), now.String()},
		{GetDisplayTime(event.Running, now.Add(-time.Hour), now).String(), now.String()},
		{FormatDuration(340 * time.Millisecond), "340ms"},
		{FormatDuration(9999 * time.Millisecond), "9.9s"},
		{FormatDuration(133 * time.Second), "2m13s"},
		{FormatElapsed(65 * time.Minute), "1h05m"},
		{FormatElapsed(76 * time.Hour), "3d04h"},
		{FormatBytes(812), "812 B"},
		{FormatBytes(4300), "4.2 KB"},
		{FormatBytes(1<<20 - 1), "1 MB"},
		{FormatCount(999), "999"},
		{FormatCount(31_400), "31k"},
		{FormatCount(999_999), "1M"},
		{English.FormatCost(nil), "unknown"},
		{English.FormatCost(new(0.0)), "$0.00"},
		{English.FormatCost(new(0.00001)), "<$0.0001"},
		{English.FormatCost(new(0.0123)), "$0.0123"},
		{English.FormatCost(new(12.345678)), "$12.35"},
		{English.FormatRelativeTime(now.Add(time.Hour), now), "just now"},
		{Chinese.FormatRelativeTime(now.Add(-5*time.Minute), now), "5 分钟前"},
		{Chinese.FormatRelativeTime(now.AddDate(0, 0, -8), now), "2026年3月12日"},
		{English.N(1, "%d run", "%d runs"), "1 run"},
		{English.N(0, "%d run", "%d runs"), "0 runs"},
		{JoinLabels("a", "", "b"), "a · b"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, expected %q", c[0], c[1])
		}
	}
}
