package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"squadwatch/server/agent/llm"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/yamlfile"
	"squadwatch/shared/errorcode"
)

// The environment variables that name a model.
const (
	envModel   = "SQUADWATCH_MODEL"
	envBaseURL = "OPENAI_BASE_URL"
	envAPIKey  = "OPENAI_API_KEY"
)

func checkProviders(models llm.Settings, file *yamlfile.File) error {
	names := slices.Sorted(maps.Keys(models.Providers))
	for _, name := range names {
		provider := models.Providers[name]
		if key, err := provider.Validate(); err != nil {
			return file.Errorf(yamlfile.Path{"providers", name, key}, "%s of the provider %s %v", key, name, err)
		}
		if fallback := provider.Fallback; fallback != "" && (fallback == name || !slices.Contains(names, fallback)) {
			return file.Errorf(yamlfile.Path{"providers", name, "fallback"},
				"fallback must name another provider; the providers are %s", strings.Join(names, ", "))
		}
	}
	if models.Model != "" && len(names) > 0 && !slices.Contains(names, models.Model) {
		return file.Errorf(yamlfile.Path{"model"}, "model must name a provider; the providers are %s", strings.Join(names, ", "))
	}
	return nil
}

// selectDefaultModel selects the default provider. A name that is no provider's, nor one's model,
// is a model at the endpoint that the environment gives, and becomes a provider of its own.
func selectDefaultModel(models llm.Settings, file *yamlfile.File, getenv func(string) string) (llm.Settings, error) {
	env := func(name string) string { return strings.TrimSpace(getenv(name)) }
	names := slices.Sorted(maps.Keys(models.Providers))
	models.Model = cmp.Or(env(envModel), models.Model)
	switch {
	case models.Model == "" && len(names) > 1:
		return models, file.Errorf(yamlfile.Path{"providers"}, "with several providers, name the default in a line such as \"model: %s\"", names[0])
	case models.Model == "" && len(names) == 1:
		models.Model = names[0]
		return models, nil
	case models.Model == "" || slices.Contains(names, models.Model):
		return models, nil
	}
	for _, name := range names {
		if models.Providers[name].Model == models.Model && env(envBaseURL) == "" {
			models.Model = name
			return models, nil
		}
	}

	if env(envBaseURL) == "" && env(envAPIKey) == "" {
		return models, apperror.New(errorcode.Invalid,
			"the model %q is not a provider in config.yaml; set %s to use it at OpenAI, or %s for another endpoint", models.Model, envAPIKey, envBaseURL)
	}
	provider := llm.Provider{BaseURL: cmp.Or(env(envBaseURL), llm.OpenAIBaseURL), APIKey: env(envAPIKey), Model: models.Model}
	if _, err := provider.Validate(); err != nil {
		return models, apperror.New(errorcode.Invalid, "%s %v", envBaseURL, err)
	}
	if models.Providers == nil {
		models.Providers = map[string]llm.Provider{}
	}
	models.Providers[models.Model] = provider
	return models, nil
}
