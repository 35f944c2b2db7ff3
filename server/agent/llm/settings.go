package llm

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/sashabaranov/go-openai"
)

// Settings names the providers that members may use.
type Settings struct {
	// Model is the name of the default provider.
	Model     string              `yaml:"model"`
	Providers map[string]Provider `yaml:"providers"`
	// Scripted is true for the demo's settings, whose only provider replaces every model.
	Scripted bool `yaml:"-"`
}

// IsConfigured reports whether there is a model to call.
func (s Settings) IsConfigured() bool { return s.Model != "" }

// An API is a protocol for calling a model.
type API string

// The protocols.
const (
	ChatCompletions API = "chat"
	Responses       API = "responses"
)

// OpenAIBaseURL is the base URL of OpenAI's API.
const OpenAIBaseURL = "https://api.openai.com/v1"

const defaultStallTimeout = 5 * time.Minute

// A Provider is one model at one endpoint.
type Provider struct {
	BaseURL string `yaml:"base_url"`
	APIKey  string `yaml:"api_key"`
	Model   string `yaml:"model"`
	// API defaults to Responses where tools or thinking need it, and otherwise to ChatCompletions.
	API     API               `yaml:"api"`
	Headers map[string]string `yaml:"headers"`
	// Extra is merged into each request body. A null value removes the field.
	Extra map[string]any `yaml:"extra"`
	// Concurrency limits this node's concurrent calls. Zero means no limit.
	Concurrency int `yaml:"concurrency"`
	// Fallback is the name of the provider to use when this one fails.
	Fallback string  `yaml:"fallback"`
	Prices   *Prices `yaml:"prices"`
	// StallTimeout is the maximum interval between data events.
	StallTimeout time.Duration `yaml:"stall_timeout"`
	// ContextWindow is the prompt limit in tokens, for servers that truncate a long prompt instead of rejecting it.
	ContextWindow int `yaml:"context_window"`
	// ReplayReasoning sends the reasoning field in later requests, which vLLM expects and Groq rejects.
	ReplayReasoning bool `yaml:"replay_reasoning"`
}

// Prices are in US dollars for a million tokens.
type Prices struct {
	Input  *float64 `yaml:"input"`
	Output *float64 `yaml:"output"`
	// CachedInput defaults to Input.
	CachedInput *float64 `yaml:"cached_input"`
}

// Validate returns the first validation error and the YAML key of the invalid field.
func (p Provider) Validate() (key string, err error) {
	parsedURL, err := url.Parse(p.BaseURL)
	switch {
	case err != nil || parsedURL.Host == "" || parsedURL.Scheme != "http" && parsedURL.Scheme != "https":
		return "base_url", errors.New("must be an http or https URL, such as " + OpenAIBaseURL)
	case p.Model == "":
		return "model", errors.New("must name a model")
	case p.API != "" && p.API != ChatCompletions && p.API != Responses:
		return "api", fmt.Errorf("is %q; it must be %s or %s", p.API, ChatCompletions, Responses)
	case p.Concurrency < 0:
		return "concurrency", errNegative
	case p.StallTimeout < 0:
		return "stall_timeout", errNegative
	case p.ContextWindow < 0:
		return "context_window", errNegative
	case p.Prices != nil && !p.Prices.isValid():
		return "prices", errors.New("must have input and output, in dollars per million tokens, and no negative value")
	}
	for _, field := range []string{"model", "messages", "input", "instructions", "tools", "stream"} {
		if _, isSet := p.Extra[field]; isSet {
			return "extra", fmt.Errorf("must not set %s, which Squadwatch generates", field)
		}
	}
	return "", nil
}

var errNegative = errors.New("must not be negative")

func (p Provider) selectAPI() API {
	toolRequest := openai.ChatCompletionRequest{Model: p.Model, Tools: []openai.Tool{{}}}
	switch {
	case p.API != "":
		return p.API
	case p.getHost() == "api.openai.com",
		errors.Is(openai.NewReasoningValidator().Validate(toolRequest), openai.ErrReasoningToolsRequireResponses):
		return Responses
	default:
		return ChatCompletions
	}
}

// getHost returns the host of BaseURL for messages, since the rest of the URL may contain a secret.
func (p Provider) getHost() string {
	parsedURL, err := url.Parse(p.BaseURL)
	if err != nil {
		return ""
	}
	return parsedURL.Host
}

func (p *Prices) isValid() bool {
	return p.Input != nil && *p.Input >= 0 && p.Output != nil && *p.Output >= 0 && (p.CachedInput == nil || *p.CachedInput >= 0)
}

func (p *Prices) computeCost(u Usage) *float64 {
	cachedPrice := p.CachedInput
	if cachedPrice == nil {
		cachedPrice = p.Input
	}
	return new((float64(u.InputTokens-u.CachedTokens)**p.Input + float64(u.CachedTokens)**cachedPrice + float64(u.OutputTokens)**p.Output) / 1e6)
}
