package server

import (
	"bytes"
	"context"

	"squadwatch/server/demo"
	"squadwatch/server/engine/state"
	"squadwatch/server/eventlog/store"
)

// startDemoRun starts the demo's first run if the log is empty.
func (s *Server) startDemoRun(ctx context.Context) error {
	head, err := s.services.Store.Log.GetHead(ctx)
	if err != nil || head.Position > 0 {
		return err
	}
	session, err := s.services.Store.Sessions.Create(ctx, store.Unrestricted, "", "")
	if err != nil {
		return err
	}
	for path, content := range demo.GetFiles() {
		if _, err := s.services.Workspaces.AddAttachment(session.ID, path, bytes.NewReader(content)); err != nil {
			return err
		}
	}
	_, err = s.services.Engine.StartRun(ctx, store.Unrestricted, state.StartRunParams{Prompt: demo.Prompt, Squad: demo.Squad, SessionID: session.ID})
	return err
}
