package agui_test

import (
	"testing"

	"squadwatch/server/adapter/adaptertest"
	"squadwatch/server/adapter/agui"
)

func TestSamples(t *testing.T) { adaptertest.CheckFormat(t, agui.Format) }
