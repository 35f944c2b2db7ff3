package adapter

import (
	"encoding/base64"
	"strconv"
	"strings"
)

// A Position is an event's index in its input. A Decoder encodes it in the event's key, with
// a hash of the input up to that event. Different keys at one position imply different inputs.
type Position struct {
	// SubAgent is empty for the run's primary input.
	SubAgent string
	// Number counts the source's events from 1.
	Number int
}

const positionKeyPrefix = "@"

func formatPositionKey(subAgent string, number int, chainHash []byte) string {
	return positionKeyPrefix + strconv.Itoa(number) + ":" + base64.RawURLEncoding.EncodeToString(chainHash[:9]) + ":" + subAgent
}

// ParsePosition returns the position in key, and whether key is a position key.
func ParsePosition(key string) (Position, bool) {
	remainder, isPositional := strings.CutPrefix(key, positionKeyPrefix)
	digits, remainder, _ := strings.Cut(remainder, ":")
	_, subAgent, hasSubAgent := strings.Cut(remainder, ":")
	number, err := strconv.Atoi(digits)
	return Position{SubAgent: subAgent, Number: number}, isPositional && hasSubAgent && err == nil
}
