// Package web provides the web_search and web_fetch tools. Fetches cannot reach private networks unless the operator
// allows them.
package web

import (
	"errors"
	"fmt"
	"net/url"
)

// Settings is the web section of the configuration. The zero value allows fetching public pages and disables search.
type Settings struct {
	Search SearchSettings `yaml:"search"`
	// AllowPrivate lists the host names, addresses and CIDR ranges that may be fetched although they are not public.
	AllowPrivate []string `yaml:"allow_private"`
}

// SearchSettings names a search provider.
type SearchSettings struct {
	Provider Provider `yaml:"provider"`
	// URL is a SearXNG instance, or a replacement for Brave's endpoint.
	URL    string `yaml:"url"`
	APIKey string `yaml:"api_key"`
}

// A Provider is a search API.
type Provider string

// The providers.
const (
	SearXNG Provider = "searxng"
	Brave   Provider = "brave"
)

// Validate returns an error for the first invalid setting.
func (s Settings) Validate() error {
	if _, err := parseAllowlist(s.AllowPrivate); err != nil {
		return err
	}
	switch search := s.Search; {
	case search == SearchSettings{}:
		return nil
	case search.Provider != SearXNG && search.Provider != Brave:
		return fmt.Errorf("search.provider must be %s or %s", SearXNG, Brave)
	case search.Provider == SearXNG && search.URL == "":
		return errors.New("search.url must name the SearXNG instance")
	case search.Provider == Brave && search.APIKey == "":
		return errors.New("search.api_key is required for Brave")
	case search.URL != "":
		if parsed, err := url.Parse(search.URL); err != nil || !isHTTPURL(parsed) {
			return errors.New("search.url must begin with http:// or https://")
		}
	}
	return nil
}

// ListSecrets returns the values to redact from the log.
func (s Settings) ListSecrets() []string { return []string{s.Search.APIKey} }
