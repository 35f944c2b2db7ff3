// Package backend selects the external backend of a member: a subprocess or a remote runner.
package backend

import (
	"squadwatch/server/agent/external"
	"squadwatch/server/agent/loop"
	"squadwatch/server/agent/remote"
	"squadwatch/server/agent/subprocess"
)

// Settings configures a member's backend in a squad file.
type Settings = external.Settings

// New returns the backend for settings, which must be valid.
func New(settings Settings) loop.Backend {
	if settings.URL != "" {
		return remote.New(settings)
	}
	return subprocess.New(settings)
}
