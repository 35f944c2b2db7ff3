package redact

import (
	"regexp"
	"strings"
)

var secretNamePattern = regexp.MustCompile(`(?i)key|token|secret|passw|credential|auth|cookie`)

// FindSecretsByName returns the entries of values whose names match secretNamePattern. For a value of several words, such as
// "Bearer abc", it also returns the last word.
func FindSecretsByName(values map[string]string) []string {
	var secrets []string
	for name, value := range values {
		if words := strings.Fields(value); len(words) > 0 && secretNamePattern.MatchString(name) {
			secrets = append(secrets, value, words[len(words)-1])
		}
	}
	return secrets
}
