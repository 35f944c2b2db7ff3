package llm

import (
	"cmp"
	"math"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

const connectTimeout = 5 * time.Second

// Models are the configured providers, which share their connections and limits among all callers.
type Models struct {
	settings  Settings
	endpoints map[string]endpoint
	client    *http.Client
}

// An endpoint is a provider with its name and concurrency semaphore.
type endpoint struct {
	Provider
	name          string
	callSemaphore *semaphore.Weighted
}

// getOrigin identifies the provider, model and API. Reasoning signatures are valid for only one origin.
func (e endpoint) getOrigin() string { return e.name + " " + e.Model + " " + string(e.selectAPI()) }

// NewModels returns the models of valid settings.
func NewModels(settings Settings) *Models {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DialContext = (&net.Dialer{Timeout: connectTimeout}).DialContext
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	m := &Models{settings: settings, endpoints: map[string]endpoint{}, client: &http.Client{Transport: transport}}
	for name, provider := range settings.Providers {
		slots := semaphore.NewWeighted(int64(cmp.Or(provider.Concurrency, math.MaxInt32)))
		m.endpoints[name] = endpoint{Provider: provider, name: name, callSemaphore: slots}
		modelErrors.WithLabelValues(name) // Initializing the counter to 0 makes the first error visible to rate queries.
	}
	return m
}

// IsScripted reports whether the demo's scripted model replaces all providers.
func (m *Models) IsScripted() bool { return m.settings.Scripted }

// Close closes idle connections.
func (m *Models) Close() { m.client.CloseIdleConnections() }

// GetModel returns the provider with the name, or else the model with that id at the default
// provider, whose prices then do not apply. The empty name means the default provider.
func (m *Models) GetModel(name string) (*Model, error) {
	if !m.settings.IsConfigured() {
		return nil, apperror.New(errorcode.FailedPrecondition,
			"No model is configured: set SQUADWATCH_MODEL, OPENAI_BASE_URL and OPENAI_API_KEY for the server, or start it with --demo.")
	}
	primary, isProviderName := m.endpoints[name]
	if !isProviderName {
		primary = m.endpoints[m.settings.Model]
		if name != "" && name != primary.Model && !m.settings.Scripted {
			primary.Model, primary.Prices, primary.ContextWindow = name, nil, 0
		}
	}
	chain := []endpoint{primary}
	for {
		next, exists := m.endpoints[chain[len(chain)-1].Fallback]
		if !exists || slices.ContainsFunc(chain, func(e endpoint) bool { return e.name == next.name }) {
			return &Model{models: m, fallbackChain: chain}, nil
		}
		chain = append(chain, next)
	}
}
