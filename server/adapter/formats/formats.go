// Package formats lists the supported formats. To add one, write a package that exports an adapter.Spec and add it to specs.
package formats

import (
	"strings"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/agui"
	"squadwatch/server/adapter/claude"
	"squadwatch/server/adapter/codex"
	"squadwatch/server/adapter/native"
	"squadwatch/server/adapter/otlp"
	"squadwatch/server/adapter/pi"
	"squadwatch/server/adapter/zero"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

var specs = adapter.Specs{
	zero.Spec,
	claude.StreamSpec,
	claude.TranscriptSpec,
	codex.StreamSpec,
	codex.RolloutSpec,
	pi.Spec,
	agui.Spec,
	otlp.Spec,
	native.Spec,
}

// NewDecoder returns a decoder for all supported formats. It calls emit from within Write and Close.
func NewDecoder(opts adapter.Options, emit func(event.Event)) *adapter.Decoder {
	return adapter.NewDecoder(specs, opts, emit)
}

// JoinNames returns the format names, separated by commas.
func JoinNames() string {
	names := make([]string, len(specs))
	for i, spec := range specs {
		names[i] = string(spec.Format)
	}
	return strings.Join(names, ", ")
}

// ParseName returns the format with a name or alias, in any letter case. An empty name selects detection by content.
func ParseName(name string) (adapter.Format, error) {
	if name == "" {
		return "", nil
	}
	for _, spec := range specs {
		if strings.EqualFold(name, string(spec.Format)) || strings.EqualFold(name, spec.Alias) {
			return spec.Format, nil
		}
	}
	return "", apperror.New(errorcode.Invalid, "unknown format %q; the formats are %s", name, JoinNames())
}
