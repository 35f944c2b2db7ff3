package loop

import "hash/maphash"

// A repetition is repeatLimit identical calls with identical results among the last repeatWindow calls.
const (
	repeatLimit  = 5
	repeatWindow = 10
)

const repeatWarning = "You have made this same call several times, with the same result. Try something else, or finish with what you have."

var repeatSeed = maphash.MakeSeed()

// A repeatDetector holds the hashes of the most recent calls and their results.
type repeatDetector []uint64

// recordCall adds a call and reports whether it completes a repetition, in which case it resets the detector.
func (r *repeatDetector) recordCall(tool, arguments, result string) (isRepeating bool) {
	callHash := maphash.Comparable(repeatSeed, [...]string{tool, arguments, result})
	*r = append((*r)[max(0, len(*r)-repeatWindow+1):], callHash)
	matchCount := 0
	for _, previousHash := range *r {
		if previousHash == callHash {
			matchCount++
		}
	}
	if matchCount >= repeatLimit {
		*r = nil
	}
	return matchCount >= repeatLimit
}
