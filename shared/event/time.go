package event

import (
	"fmt"
	"time"
)

// MinTime is the earliest At that a new event may have.
var MinTime = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// MaxClockSkew is how far after the current time a new event's At may be.
const MaxClockSkew = 24 * time.Hour

// IsTimeInRange reports whether at is between MinTime and MaxClockSkew after the current time.
func IsTimeInRange(timestamp time.Time) bool {
	return !timestamp.Before(MinTime) && time.Until(timestamp) <= MaxClockSkew
}

func (v *validator) checkTime(field string, timestamp time.Time) {
	if !timestamp.IsZero() && !IsTimeInRange(timestamp) {
		v.addError(field, fmt.Sprintf("is %s; it must be between %s and %.0f hours after the current time",
			timestamp.UTC().Format(time.RFC3339), MinTime.Format(time.DateOnly), MaxClockSkew.Hours()))
	}
}
