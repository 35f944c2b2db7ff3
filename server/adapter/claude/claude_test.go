package claude_test

import (
	"testing"

	"squadwatch/server/adapter/adaptertest"
	"squadwatch/server/adapter/claude"
)

func TestStreamSamples(t *testing.T) { adaptertest.CheckFormat(t, claude.StreamFormat) }

func TestTranscriptSamples(t *testing.T) { adaptertest.CheckFormat(t, claude.TranscriptFormat) }
