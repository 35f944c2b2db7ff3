package zero_test

import (
	"testing"

	"squadwatch/server/adapter/adaptertest"
	"squadwatch/server/adapter/zero"
)

func TestSamples(t *testing.T) { adaptertest.CheckFormat(t, zero.Format) }
