package engine

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"squadwatch/server/engine/state"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

// Settings are the engine's part of the configuration. Zero values mean the defaults.
type Settings struct {
	// Limits are the default limits of a run.
	Limits state.Limits `yaml:"limits"`
	// Retention is how long a run is stored after its last event. Zero disables deletion.
	Retention time.Duration `yaml:"retention"`
	// Workers is the maximum number of concurrent steps per node.
	Workers int `yaml:"workers"`
}

var defaultLimits = state.Limits{Turns: 400, Tokens: 20_000_000, Time: 2 * time.Hour}

const (
	defaultWorkers = 1000
	maxWorkers     = 10_000
)

// Validate returns an error for the first invalid field.
func (s Settings) Validate() error {
	switch {
	case s.Retention != 0 && s.Retention < time.Second:
		return fmt.Errorf("retention must be a duration of at least 1s, such as 720h; got %s", s.Retention)
	case s.Workers < 0 || s.Workers > maxWorkers:
		return fmt.Errorf("workers must be between 1 and %d; got %d", maxWorkers, s.Workers)
	}
	return checkLimits(s.Limits)
}

func (s Settings) withDefaults() Settings {
	s.Limits, s.Workers = applyDefaultLimits(s.Limits, defaultLimits), cmp.Or(s.Workers, defaultWorkers)
	return s
}

func checkLimits(limits state.Limits) error {
	if limits.Turns < 0 || limits.Turns > math.MaxInt32 || limits.Tokens < 0 || limits.Time < 0 {
		return apperror.New(errorcode.Invalid, "limits must be positive, and turns at most %d; got turns %d, tokens %d, time %s", math.MaxInt32, limits.Turns, limits.Tokens, limits.Time)
	}
	return nil
}

// applyDefaultLimits returns limits with each zero field replaced by that of defaults.
func applyDefaultLimits(limits, defaults state.Limits) state.Limits {
	return state.Limits{
		Turns: cmp.Or(limits.Turns, defaults.Turns), Tokens: cmp.Or(limits.Tokens, defaults.Tokens), Time: cmp.Or(limits.Time, defaults.Time),
	}
}
