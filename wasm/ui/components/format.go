package components

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// FormatDuration formats a length of time: <1ms, 340ms, 4.2s, 13s, 2m13s, 1h05m, 3d04h.
func FormatDuration(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return "<1ms"
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < 10*time.Second:
		return formatOneDecimal(d.Truncate(100*time.Millisecond).Seconds()) + "s"
	default:
		return FormatElapsed(d)
	}
}

// FormatElapsed formats the reading of a running clock, in whole seconds: <1s, 13s, 2m13s, 1h05m, 3d04h.
func FormatElapsed(d time.Duration) string {
	s := max(0, int(d/time.Second))
	switch {
	case s == 0:
		return "<1s"
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s%3600/60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s%86400/3600)
	}
}

// FormatOffset formats a position in a run, as a player does: 0:00, 2:13, 1:05:09.
func FormatOffset(d time.Duration) string {
	s := max(0, int(d/time.Second))
	if s < 3600 {
		return fmt.Sprintf("%d:%02d", s/60, s%60)
	}
	return fmt.Sprintf("%d:%02d:%02d", s/3600, s%3600/60, s%60)
}

// FormatBytes formats a size: 812 B, 4.2 KB, 31 MB.
func FormatBytes(size int) string { return formatScaled(size, 1024, " B", " KB", " MB", " GB") }

// FormatCount formats a number of tokens or characters: 812, 4.2k, 31k, 1.2M.
func FormatCount(n int) string { return formatScaled(n, 1000, "", "k", "M", "B") }

func formatScaled(n int, step float64, units ...string) string {
	value, unit := float64(n), 0
	for value >= step-0.5 && unit < len(units)-1 {
		value /= step
		unit++
	}
	if value >= 10 {
		return strconv.FormatFloat(value, 'f', 0, 64) + units[unit]
	}
	return formatOneDecimal(value) + units[unit]
}

func formatOneDecimal(value float64) string {
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0")
}

// FormatCost formats US dollars. Nil is an unknown price, which is not the same as free.
func (l Lang) FormatCost(usd *float64) string {
	switch {
	case usd == nil:
		return l.T("unknown")
	case *usd == 0 || *usd >= 0.1:
		return fmt.Sprintf("$%.2f", *usd)
	case *usd < 0.0001:
		return "<$0.0001"
	default:
		return fmt.Sprintf("$%.4f", *usd)
	}
}

// FormatRelativeTime formats t relative to now, or as a date if it is more than a week old.
func (l Lang) FormatRelativeTime(t, now time.Time) string {
	switch d := now.Sub(t); {
	case d < time.Minute:
		return l.T("just now")
	case d < time.Hour:
		return l.F("%dm ago", int(d/time.Minute))
	case d < 24*time.Hour:
		return l.F("%dh ago", int(d/time.Hour))
	case d < 7*24*time.Hour:
		return l.F("%dd ago", int(d/(24*time.Hour)))
	default:
		return l.FormatDate(t)
	}
}

// FormatDate formats the local day of t.
func (l Lang) FormatDate(t time.Time) string { return t.Local().Format(l.T("Jan 2, 2006")) }

// FormatDateTime formats the local day and time of t.
func (l Lang) FormatDateTime(t time.Time) string {
	return l.FormatDate(t) + " " + t.Local().Format(time.TimeOnly)
}

// JoinLabels puts the parts that are not empty on one line: "working · 2m13s · step 2 of 5".
func JoinLabels(parts ...string) string {
	var nonEmpty []string
	for _, part := range parts {
		if part != "" {
			nonEmpty = append(nonEmpty, part)
		}
	}
	return strings.Join(nonEmpty, " · ")
}
