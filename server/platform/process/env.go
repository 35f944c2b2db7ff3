package process

import (
	"maps"
	"slices"
)

// FormatEnvironment returns the variables in the form of Spec.Env.
func FormatEnvironment(variables map[string]string) []string {
	env := make([]string, 0, len(variables))
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = append(env, name+"="+variables[name])
	}
	return env
}
