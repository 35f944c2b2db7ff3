// Package plan parses and validates a squad's step dependency graph, and computes which steps are ready. It does no I/O.
package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"squadwatch/shared/textutil"
)

// MaxSteps is the maximum number of steps in a squad file or an organizer's plan.
const MaxSteps = 50

const (
	maxIDBytes     = 64
	maxTitleLength = 120
)

// A Step is a unit of work for Role. Needs lists the ids of its dependencies.
type Step struct {
	ID           string   `yaml:"id"`
	Role         string   `yaml:"role"`
	Title        string   `yaml:"title"`
	Instructions string   `yaml:"instructions"`
	Needs        []string `yaml:"needs"`
}

// A ValidationError describes an invalid field of one step.
type ValidationError struct {
	// StepIndex is the step's 0-based index in the input.
	StepIndex int
	Field     string
	Message   string
}

func (e *ValidationError) Error() string { return e.Message }

func newValidationError(stepIndex int, field, format string, args ...any) error {
	return &ValidationError{StepIndex: stepIndex, Field: field, Message: fmt.Sprintf(format, args...)}
}

// IsValidName reports whether name is a valid role or step id. Both appear in file paths and URLs.
func IsValidName(name string) bool {
	return name != "" && len(name) <= maxIDBytes && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_'
	})
}

// NameRule describes IsValidName in error messages.
const NameRule = "letters, digits, - and _, at most 64 bytes"

// ValidateAndSort validates steps and returns them in a stable topological order. ID defaults to Role, and Title to a prefix
// of Instructions. References are case-insensitive. The error is a *ValidationError.
func ValidateAndSort(steps []Step, roles []string) ([]Step, error) {
	if len(steps) > MaxSteps {
		return nil, newValidationError(MaxSteps, "", "there are %d steps; the limit is %d", len(steps), MaxSteps)
	}
	steps = slices.Clone(steps)
	var ids []string
	for i := range steps {
		step := &steps[i]
		role, isKnown := MatchName(roles, step.Role)
		step.ID = cmp.Or(step.ID, role)
		_, isDuplicate := MatchName(ids, step.ID)
		switch {
		case step.Role == "":
			return nil, newValidationError(i, "", "step %d has no role; the roles are %s", i+1, strings.Join(roles, ", "))
		case !isKnown:
			return nil, newValidationError(i, "role", "no member has the role %.80q; the roles are %s", step.Role, strings.Join(roles, ", "))
		case !IsValidName(step.ID):
			return nil, newValidationError(i, "id", "the step id %.80q must be %s", step.ID, NameRule)
		case isDuplicate:
			return nil, newValidationError(i, "id", "two steps have the id %q", step.ID)
		}
		step.Role = role
		step.Title = textutil.FormatPreview(cmp.Or(step.Title, step.Instructions, step.ID), maxTitleLength)
		ids = append(ids, step.ID)
	}
	for i := range steps {
		var needs []string
		for _, dependency := range steps[i].Needs {
			id, isKnown := MatchName(ids, dependency)
			if !isKnown {
				return nil, newValidationError(i, "needs", "step %q needs %.80q, which is not a step; the steps are %s", ids[i], dependency, strings.Join(ids, ", "))
			}
			if !slices.Contains(needs, id) {
				needs = append(needs, id)
			}
		}
		steps[i].Needs = needs
	}
	return sortTopologically(steps, ids)
}

// MatchName returns the element of names that equals name, ignoring case and name's surrounding whitespace.
func MatchName(names []string, name string) (string, bool) {
	for _, candidate := range names {
		if strings.EqualFold(candidate, strings.TrimSpace(name)) {
			return candidate, true
		}
	}
	return "", false
}

func sortTopologically(steps []Step, ids []string) ([]Step, error) {
	ordered := make([]Step, 0, len(steps))
	visited := make([]bool, len(steps))
	var visitStep func(i int, path []string) error
	visitStep = func(i int, path []string) error {
		if visited[i] {
			return nil
		}
		if start := slices.Index(path, ids[i]); start >= 0 {
			return newValidationError(i, "needs", "the steps form a cycle: %s needs %s", strings.Join(path[start:], " needs "), ids[i])
		}
		for _, dependency := range steps[i].Needs {
			if err := visitStep(slices.Index(ids, dependency), append(path, ids[i])); err != nil {
				return err
			}
		}
		visited[i], ordered = true, append(ordered, steps[i])
		return nil
	}
	for i := range steps {
		if err := visitStep(i, nil); err != nil {
			return nil, err
		}
	}
	return ordered, nil
}

// AddAnswerStep returns the sorted steps with a final step for the role leader that depends on all others. If the last step
// already has that role, it becomes the final step.
func AddAnswerStep(steps []Step, leader string) []Step {
	last := Step{Role: leader, Title: "Write the answer"}
	if n := len(steps); n > 0 && steps[n-1].Role == leader {
		steps, last = steps[:n-1], steps[n-1]
	}
	last.Needs = nil
	for _, step := range steps {
		last.Needs = append(last.Needs, step.ID)
	}
	last.ID = cmp.Or(last.ID, FindUnusedID("answer", func(id string) bool { return slices.Contains(last.Needs, id) }))
	return append(slices.Clip(steps), last)
}

// FindUnusedID returns the first of name, name-2, name-3… for which isUsed returns false.
func FindUnusedID(name string, isUsed func(string) bool) string {
	id := name
	for n := 2; isUsed(id); n++ {
		id = fmt.Sprintf("%s-%d", name, n)
	}
	return id
}

// AssignMembers returns a member id for each of the sorted steps. Steps of one role that can run concurrently get different
// members.
func AssignMembers(steps []Step, roles []string) []string {
	members := make([]string, len(steps))
	ancestorIDs := map[string][]string{}   // transitive dependencies by step id
	lastStepIDs := map[string]string{}     // last assigned step id by member id
	membersByRole := map[string][]string{} // member ids by role
	for i, step := range steps {
		var ancestors []string
		for _, dependency := range step.Needs {
			ancestors = append(append(ancestors, dependency), ancestorIDs[dependency]...)
		}
		slices.Sort(ancestors)
		ancestorIDs[step.ID] = slices.Compact(ancestors)

		memberIndex := slices.IndexFunc(membersByRole[step.Role], func(id string) bool { return slices.Contains(ancestorIDs[step.ID], lastStepIDs[id]) })
		if memberIndex < 0 {
			memberIndex = len(membersByRole[step.Role])
			membersByRole[step.Role] = append(membersByRole[step.Role], FindUnusedID(step.Role, func(id string) bool {
				return lastStepIDs[id] != "" || id != step.Role && slices.Contains(roles, id)
			}))
		}
		members[i] = membersByRole[step.Role][memberIndex]
		lastStepIDs[members[i]] = step.ID
	}
	return members
}
