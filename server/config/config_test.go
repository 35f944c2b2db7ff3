package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"squadwatch/server/agent/llm"
	"squadwatch/server/config"
)

type environment map[string]string

func loadConfig(t *testing.T, text string, variables environment) (config.Config, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(dir, func(name string) string { return variables[name] })
}

const fullConfig = `# Everything at once.
model: main
providers:
  main:
    base_url: https://models.example/v1
    api_key: ${MAIN_KEY}
    model: large
    fallback: local
    stall_timeout: 90s
    prices: {input: 2, output: 0.5}
    extra:
      temperature: 0
      thinking: {type: enabled}

  local:
    base_url: "http://localhost:11434/v1?api-key=in-the-query"
    model: small
    headers: {X-Title: public, Authorization: "Bearer in-a-header"}
mcp_servers:
  db:
    command: db-server
    args: ["postgres://me:in-a-url@db/x"]
    env: {API_TOKEN: "${MAIN_KEY}-2", PORT: 80}
limits: {turns: 7, time: 1h}
retention: 720h
`

var keyEnvironment = environment{"MAIN_KEY": "a: #key"}

func TestLoadReadsEverySection(t *testing.T) {
	c, err := loadConfig(t, fullConfig, keyEnvironment)
	if err != nil {
		t.Fatal(err)
	}
	main := c.Models.Providers[c.Models.Model]
	if main.APIKey != "a: #key" || main.StallTimeout != 90*time.Second || *main.Prices.Input != 2 || c.MCP["db"].Env["PORT"] != "80" ||
		c.Runs.Limits.Turns != 7 || c.Runs.Retention != 720*time.Hour || c.Connections.PerToken < 10_000 {
		t.Errorf("got %+v", c)
	}
	secrets := slices.Compact(slices.Sorted(slices.Values(c.ListSecrets())))
	for _, expected := range []string{"a: #key", "a: #key-2", "in-a-header", "in-a-url", "in-the-query"} {
		if !slices.Contains(secrets, expected) || slices.Contains(secrets, "public") {
			t.Errorf("the secrets %q should have %q, and no others", secrets, expected)
		}
	}
}

func TestEncodingAndLineEndingVariantsLoadEqually(t *testing.T) {
	expected, _ := loadConfig(t, fullConfig, keyEnvironment)
	utf16Text, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(fullConfig)
	for name, text := range map[string]string{
		"BOM": "\ufeff" + fullConfig, "CRLF": strings.ReplaceAll(fullConfig, "\n", "\r\n"), "UTF-16": utf16Text,
		"markers": "---\n" + fullConfig + "...\n", "blank lines": "\n\n" + strings.ReplaceAll(fullConfig, "\n", " \n\n"),
	} {
		if actual, err := loadConfig(t, text, keyEnvironment); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("%s: got %+v and %v", name, actual, err)
		}
	}
	for _, text := range []string{"", "# Nothing yet.\n", "---\n", "providers:\nweb:\n"} {
		if c, err := loadConfig(t, text, nil); err != nil || c.Models.IsConfigured() {
			t.Errorf("%q: got %+v and %v", text, c, err)
		}
	}
}

func TestErrorsNameTheirLine(t *testing.T) {
	for _, c := range []struct{ old, new, expected string }{
		{"    fallback:", "    fall_back:", `:8: unknown field "fall_back"`},
		{"retention:", "Retention:", `:25: unknown field "Retention"`},
		{"fallback: local", "fallback: other", ":8: fallback must name another provider"},
		{"model: main", "model: mian", ":2: model must name a provider"},
		{"model: main", "", ":3: with several providers"},
		{"https://models", "models", ":5: base_url of the provider main"},
		{"90s", "90", ":9: "},
		{"90s", "soon", ":9: "},
		{"720h", "30d", ":25: "},
		{", output: 0.5", "", ":10: prices"},
		{"temperature: 0", "stream: false", ":11: extra"},
		{"key: ${MAIN_KEY}", "key: ${OTHER}", ":6: the environment variable OTHER is not set"},
		{"    command: db-server\n", "", ":20: the MCP server db needs either"},
		{"turns: 7", "turns: -7", ":24: in limits"},
		{"turns: 7", "turns: many", ":24: "},
		{"retention: 720h", "model: local", `:25: mapping key "model" already defined`},
		{"retention: 720h", "---\nretention: 720h", ":26: a second document"},
	} {
		_, err := loadConfig(t, strings.Replace(fullConfig, c.old, c.new, 1), keyEnvironment)
		if err == nil || !strings.Contains(err.Error(), "config.yaml"+c.expected) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "Go ") {
			t.Errorf("with %q: got %v; expected %s", c.new, err, c.expected)
		}
	}
}

func TestEnvironmentVariablesSelectModel(t *testing.T) {
	for _, c := range []struct {
		file      string
		variables environment
		expected  string
	}{
		{"", environment{"SQUADWATCH_MODEL": "m", "OPENAI_API_KEY": "k"}, llm.OpenAIBaseURL},
		{"", environment{"SQUADWATCH_MODEL": "m", "OPENAI_BASE_URL": "http://here/v1\r"}, "http://here/v1"},
		{"model: m", environment{"OPENAI_BASE_URL": "http://here/v1"}, "http://here/v1"},
		{fullConfig, environment{"SQUADWATCH_MODEL": "local"}, "http://localhost"},
		{fullConfig, environment{"SQUADWATCH_MODEL": "small", "OPENAI_API_KEY": "k"}, "http://localhost"},
		{fullConfig, environment{"OPENAI_BASE_URL": "http://here/v1"}, "https://models.example"},
		{"", environment{"SQUADWATCH_MODEL": "m"}, `the model "m" is not a provider`},
		{"", environment{"SQUADWATCH_MODEL": "m", "OPENAI_BASE_URL": "here:80"}, "OPENAI_BASE_URL must be"},
	} {
		c.variables["MAIN_KEY"] = "k"
		loaded, err := loadConfig(t, c.file, c.variables)
		actual := loaded.Models.Providers[loaded.Models.Model].BaseURL
		if err != nil {
			actual = err.Error()
		}
		if !strings.HasPrefix(actual, c.expected) {
			t.Errorf("%v: got %s; expected %s", c.variables, actual, c.expected)
		}
	}
}

func TestTheManualsExamplesLoad(t *testing.T) {
	keys := environment{"DEEPSEEK_API_KEY": "k", "OPENAI_API_KEY": "k", "OPENROUTER_API_KEY": "k", "TRACKER_TOKEN": "k"}
	for _, page := range []string{"providers.md", "configuration.md"} {
		text, _ := os.ReadFile(filepath.Join("..", "..", "docs", page))
		_, example, _ := strings.Cut(string(text), "```yaml\n")
		example, _, _ = strings.Cut(example, "```")
		if c, err := loadConfig(t, example, keys); err != nil || c.Models.Model != "deepseek" {
			t.Errorf("%s: got %+v and %v", page, c.Models, err)
		}
	}
}

func TestAKeyThatNoProviderUsesIsStillASecret(t *testing.T) {
	c, err := loadConfig(t, "", environment{"OPENAI_API_KEY": "set-and-unused"})
	if err != nil || !slices.Contains(c.ListSecrets(), "set-and-unused") {
		t.Errorf("the secrets are %q, and the error %v", c.ListSecrets(), err)
	}
}
