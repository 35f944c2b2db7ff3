package main

import (
	"context"
	"net/http/httptest"

	"squadwatch/server/agent/llm/script"
)

// withModel runs work on a node whose model is a script, served by this process.
func (b *bench) withModel(ctx context.Context, model script.Model, work func(context.Context, *deployment) error) error {
	endpoint := httptest.NewServer(model)
	defer endpoint.Close()
	return b.runWithoutPeer(ctx, work, "OPENAI_BASE_URL="+endpoint.URL+"/v1", "OPENAI_API_KEY=bench-key-7d41c09e", "SQUADWATCH_MODEL=scripted")
}

func (c *conn) startRun(squad, task string) (id string, err error) {
	value, err := c.runOperation(startRunOperation, variables{"squad": squad, "task": task}, "startRun.id")
	return value.Str, err
}
