package loop_test

import (
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/agent/tools/files"
	"squadwatch/server/workspace"
	"squadwatch/shared/event"
)

func TestProviderCases(t *testing.T) {
	t.Parallel()
	for _, c := range llmtest.LoadCases(t) {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, c.NewScript(), files.NewTools(workspace.Directory(t.TempDir()))...)
			result, err := f.runJob(t.Context())
			end := event.StatusChange{Status: event.Succeeded}
			if err != nil {
				end = event.StatusChange{Status: event.Failed, Error: err.Error()}
			}
			f.recordEvents(event.Event{Answer: &event.Answer{Text: result.Output}}, event.Event{Status: &end})
			c.AssertRun(t, f.state, f.model.Requests())
		})
	}
}
