package plan

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"slices"
	"strconv"
	"strings"

	"squadwatch/shared/jsonutil"
)

// maxCandidates bounds the number of offsets in text at which Parse tries to decode a plan.
const maxCandidates = 200

// Parse extracts an organizer's plan from text and returns the result of ValidateAndSort. The plan is {"steps": […]} or a
// JSON array, and may be surrounded by prose. The error message is sent to the organizer.
func Parse(text string, roles []string) ([]Step, error) {
	for range maxCandidates {
		start := strings.IndexAny(text, "{[")
		if start < 0 {
			break
		}
		if proposed, ok := decodeSteps(text[start:]); ok {
			return ValidateAndSort(normalizeSteps(proposed), roles)
		}
		text = text[start+1:]
	}
	return nil, errors.New(`no plan was found; it must be JSON such as {"steps":[{"id":"…","role":"…","title":"…","instructions":"…","needs":[]}]}`)
}

type proposedStep struct {
	ID           lenientID   `json:"id"`
	Role         string      `json:"role"`
	Title        string      `json:"title"`
	Instructions string      `json:"instructions"`
	Needs        []lenientID `json:"needs"`
	// Aliases of Instructions and Needs that models often use.
	Description string      `json:"description"`
	DependsOn   []lenientID `json:"depends_on"`
}

// A lenientID is a step id that is decoded from a JSON string or number.
type lenientID string

func (l *lenientID) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text, jsonutil.Lenient) != nil {
		text = string(data)
	}
	*l = lenientID(strings.Join(strings.Fields(strings.ReplaceAll(text, ".", " ")), "-"))
	return nil
}

// decodeSteps decodes a plan from the start of text, and ignores trailing data.
func decodeSteps(text string) (steps []proposedStep, ok bool) {
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsonutil.Lenient)
	if text[0] == '[' {
		ok = json.UnmarshalDecode(decoder, &steps) == nil && len(steps) > 0 && steps[0].Role != ""
		return steps, ok
	}
	var wrapped struct {
		Steps []proposedStep `json:"steps"`
	}
	ok = json.UnmarshalDecode(decoder, &wrapped) == nil && wrapped.Steps != nil
	return wrapped.Steps, ok
}

// normalizeSteps resolves field aliases, and defaults each ID to the step's 1-based index.
func normalizeSteps(proposed []proposedStep) []Step {
	steps := make([]Step, len(proposed))
	for i, p := range proposed {
		steps[i] = Step{
			ID: cmp.Or(string(p.ID), strconv.Itoa(i+1)), Role: p.Role,
			Title: p.Title, Instructions: cmp.Or(p.Instructions, p.Description),
		}
		for _, dependency := range slices.Concat(p.Needs, p.DependsOn) {
			steps[i].Needs = append(steps[i].Needs, string(dependency))
		}
	}
	return steps
}
