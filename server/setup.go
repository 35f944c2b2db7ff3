package server

import (
	"os"
	"path/filepath"

	"squadwatch/server/config"
	"squadwatch/server/engine/definition"
)

// A Setup is the operator's configuration, from the config directory and the environment.
type Setup struct {
	Dir    string
	Config config.Config
	Squads map[string]*definition.Squad
}

// LoadSetup reads a config directory, which need not exist. It starts no service, so configuration errors are reported first.
func LoadSetup(dir string) (*Setup, error) {
	settings, err := config.Load(dir, os.Getenv)
	if err != nil {
		return nil, err
	}
	squads, err := definition.Load(filepath.Join(dir, "squads"), func(name string) bool {
		_, configured := settings.MCP[name]
		return configured
	})
	return &Setup{Dir: dir, Config: settings, Squads: squads}, err
}

func (s *Setup) listSecrets() []string {
	return append(s.Config.ListSecrets(), definition.ListSecrets(s.Squads)...)
}
