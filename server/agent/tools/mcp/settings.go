// Package mcp offers the tools of Model Context Protocol servers to members.
package mcp

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"time"

	"squadwatch/server/platform/redact"
)

const defaultTimeout = 5 * time.Minute

// Settings describes one server: either a Command that uses the stdio transport, or a URL.
type Settings struct {
	Command string   `yaml:"command"`
	Args    []string `yaml:"args"`
	// Env adds to the default environment: PATH, LANG and an empty HOME directory.
	Env map[string]string `yaml:"env"`

	// URL is a Streamable HTTP endpoint.
	URL     string            `yaml:"url"`
	Headers map[string]string `yaml:"headers"`

	// Timeout bounds one tool call.
	Timeout time.Duration `yaml:"timeout"`
}

// serverNamePattern excludes "__", which separates the server's name from a tool's name.
var serverNamePattern = regexp.MustCompile(`^[a-zA-Z0-9-]+(_[a-zA-Z0-9-]+)*$`)

// Validate returns an error for the first invalid setting of the server name.
func (s Settings) Validate(name string) error {
	address, err := url.Parse(s.URL)
	switch {
	case !serverNamePattern.MatchString(name) || len(name) > 32:
		return errors.New("needs a name of at most 32 letters, digits, hyphens and single underscores")
	case (s.Command == "") == (s.URL == ""):
		return errors.New("needs either a command or a url")
	case s.URL != "" && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https"):
		return errors.New("needs a url that begins with http:// or https://")
	case s.URL != "" && len(s.Args)+len(s.Env) > 0:
		return errors.New("has args or env, which go with a command and not a url")
	case s.Command != "" && len(s.Headers) > 0:
		return errors.New("has headers, which go with a url and not a command")
	case s.Timeout < 0:
		return errors.New("has a negative timeout")
	default:
		return nil
	}
}

// ListSecrets returns the values to redact from the log.
func (s Settings) ListSecrets() []string {
	return slices.Concat(redact.FindSecretsByName(s.Env), redact.FindSecretsByName(s.Headers))
}
