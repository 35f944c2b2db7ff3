package doctor_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/doctor"
	"squadwatch/server/test/pgtest"
)

func TestRunReportsTheFailingCheck(t *testing.T) {
	database := pgtest.URL(t)
	missingURL, _ := url.Parse(database)
	missingURL.Path = "/absent"
	textModel, toolModel := llmtest.ReplyByTurn(llmtest.Reply{Text: "OK"}), llmtest.ReplyByTurn(llmtest.Reply{Calls: []llmtest.Call{{Name: "list_files"}}}, llmtest.Reply{Text: "notes.md"})
	refusesTools := func(request llmtest.Request) llmtest.Reply {
		if len(request.Tools) > 0 {
			return llmtest.NewErrorReply(400, "this model does not support tools")
		}
		return textModel(request)
	}
	for _, c := range []struct {
		database string
		model    func(llmtest.Request) llmtest.Reply
		// failure is the one check that fails, with a part of its detail.
		failure, detail string
	}{
		{database, toolModel, "", ""},
		{missingURL.String(), toolModel, "database", `"absent" does not exist`},
		{database, llmtest.ReplyByTurn(llmtest.NewErrorReply(401, "bad key "+llmtest.APIKey)), "model", "rejected the API key"},
		{database, textModel, "tool calling", "answered in words"},
		{database, refusesTools, "tool calling", "does not support tools"},
	} {
		for _, variable := range llmtest.New(t, c.model).Env() {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv(name, value)
		}
		var failures []doctor.Finding
		healthy := doctor.Run(t.Context(), doctor.Options{ConfigDir: t.TempDir(), DatabaseURL: c.database}, func(finding doctor.Finding) {
			if finding.Status == doctor.StatusFailed {
				failures = append(failures, finding)
			}
		})
		switch {
		case healthy != (c.failure == "") || healthy != (len(failures) == 0) || strings.Contains(fmt.Sprint(failures), llmtest.APIKey):
			t.Errorf("healthy is %v with %+v", healthy, failures)
		case !healthy && (len(failures) != 1 || failures[0].Check != c.failure || !strings.Contains(failures[0].Detail, c.detail) || failures[0].Fix == ""):
			t.Errorf("got %+v; expected %s: %s", failures, c.failure, c.detail)
		}
	}
}
