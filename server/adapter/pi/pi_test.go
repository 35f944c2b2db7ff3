package pi_test

import (
	"testing"

	"squadwatch/server/adapter/adaptertest"
	"squadwatch/server/adapter/pi"
)

func TestSamples(t *testing.T) { adaptertest.CheckFormat(t, pi.Format) }
