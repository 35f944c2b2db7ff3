package codex_test

import (
	"testing"

	"squadwatch/server/adapter/adaptertest"
	"squadwatch/server/adapter/codex"
)

func TestStreamSamples(t *testing.T) { adaptertest.CheckFormat(t, codex.StreamFormat) }

func TestRolloutSamples(t *testing.T) { adaptertest.CheckFormat(t, codex.RolloutFormat) }
