// Package config reads the operator's settings, from config.yaml and the
// environment. Each package defines its own part; this one puts them together.
package config

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"squadwatch/server/agent/llm"
	"squadwatch/server/agent/tools/mcp"
	"squadwatch/server/agent/tools/web"
	"squadwatch/server/engine"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/redact"
	"squadwatch/server/platform/yamlfile"
	"squadwatch/server/workspace/sandbox"
	"squadwatch/shared/errorcode"
)

// Config is everything that an operator can set. Zero values mean the defaults.
type Config struct {
	Models      llm.Settings            `yaml:",inline"`
	Runs        engine.Settings         `yaml:",inline"`
	MCP         map[string]mcp.Settings `yaml:"mcp_servers"`
	Web         web.Settings            `yaml:"web"`
	Shell       sandbox.Settings        `yaml:"shell"`
	Connections ConnectionLimits        `yaml:"connections"`

	// environmentKey is a secret whether or not a provider uses it.
	environmentKey string
}

// ConnectionLimits bounds what one token may hold open on one node. Load fills in the defaults.
type ConnectionLimits struct {
	PerToken              int `yaml:"per_token"`
	SubscriptionsPerToken int `yaml:"subscriptions_per_token"`
}

var defaultConnections = ConnectionLimits{PerToken: 20_000, SubscriptionsPerToken: 50_000}

// DefaultDir returns the platform's usual config directory, or "" for a user without a home.
func DefaultDir() string {
	base, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(base, "squadwatch")
}

// Load reads the config directory, which must exist unless it is the default, and lets environment variables override the default model.
func Load(dir string, getenv func(string) string) (Config, error) {
	file, err := readConfigFile(dir)
	if err != nil {
		return Config{}, err
	}
	var c Config
	if err := file.Expand(getenv); err != nil {
		return Config{}, err
	}
	if err := file.Decode(&c); err != nil {
		return Config{}, err
	}
	if err := cmp.Or(c.validateSections(file), checkProviders(c.Models, file)); err != nil {
		return Config{}, err
	}
	c.Connections.PerToken = cmp.Or(c.Connections.PerToken, defaultConnections.PerToken)
	c.Connections.SubscriptionsPerToken = cmp.Or(c.Connections.SubscriptionsPerToken, defaultConnections.SubscriptionsPerToken)
	c.environmentKey = strings.TrimSpace(getenv(envAPIKey))
	c.Models, err = selectDefaultModel(c.Models, file, getenv)
	return c, err
}

func readConfigFile(dir string) (*yamlfile.File, error) {
	name := filepath.Join(dir, "config.yaml")
	if dir == "" {
		return yamlfile.Parse(name, nil)
	}
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) && dir != DefaultDir() {
		return nil, apperror.New(errorcode.Invalid, "the config directory %s does not exist", dir)
	}
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		misnamed := filepath.Join(dir, "config.yml")
		if _, err := os.Stat(misnamed); err == nil {
			return nil, apperror.New(errorcode.Invalid, "%s is not read under that name; rename it to config.yaml", misnamed)
		}
	} else if err != nil {
		return nil, apperror.New(errorcode.Invalid, "cannot read the configuration: %v", err)
	}
	return yamlfile.Parse(name, data)
}

func (c Config) validateSections(file *yamlfile.File) error {
	for _, name := range slices.Sorted(maps.Keys(c.MCP)) {
		if err := c.MCP[name].Validate(name); err != nil {
			return file.Errorf(yamlfile.Path{"mcp_servers", name}, "the MCP server %s %v", name, err)
		}
	}
	var negative error
	if c.Connections.PerToken < 0 || c.Connections.SubscriptionsPerToken < 0 {
		negative = errors.New("a limit must not be negative")
	}
	for _, section := range []struct {
		key string
		err error
	}{
		{"limits", engine.Settings{Limits: c.Runs.Limits}.Validate()},
		{"retention", engine.Settings{Retention: c.Runs.Retention}.Validate()},
		{"workers", c.Runs.Validate()},
		{"web", c.Web.Validate()},
		{"shell", c.Shell.Validate()},
		{"connections", negative},
	} {
		if section.err != nil {
			return file.Errorf(yamlfile.Path{section.key}, "in %s: %v", section.key, section.err)
		}
	}
	return nil
}

// ListSecrets returns every value that must stay out of the log.
func (c Config) ListSecrets() []string {
	secrets := slices.Concat([]string{c.environmentKey}, c.Web.ListSecrets(), redact.FindSecretsByName(c.Shell.Env))
	for _, provider := range c.Models.Providers {
		secrets = slices.Concat(secrets, []string{provider.APIKey}, redact.FindSecretsByName(provider.Headers), findURLSecrets(provider.BaseURL))
	}
	for _, server := range c.MCP {
		secrets = slices.Concat(secrets, server.ListSecrets(), findURLSecrets(server.URL))
		for _, arg := range server.Args {
			secrets = append(secrets, findURLSecrets(arg)...)
		}
		for _, value := range server.Env {
			secrets = append(secrets, findURLSecrets(value)...)
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

// findURLSecrets returns the password, and the keys in the query, of a text that is a URL.
func findURLSecrets(text string) []string {
	address, err := url.Parse(text)
	if err != nil {
		return nil
	}
	parameters := map[string]string{}
	for name, values := range address.Query() {
		parameters[name] = values[0]
	}
	password, _ := address.User.Password()
	return append(redact.FindSecretsByName(parameters), password)
}
