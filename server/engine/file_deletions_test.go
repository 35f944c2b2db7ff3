package engine_test

import (
	"strings"
	"testing"
	"time"

	"squadwatch/server/engine/state"
	"squadwatch/server/workspace"
)

func TestFilesAreRemovedAfterACrashDuringDeletion(t *testing.T) {
	node := newFixture(t, fixtureOptions{}, func(modelRequest) modelReply { return modelReply{Text: "Done."} })
	ctx, workspaces := t.Context(), workspace.New(node.options.dataDir)
	deleted, kept := must(node.Store.Sessions.Create(ctx, adminScope, "", ""))(t), must(node.Store.Sessions.Create(ctx, adminScope, "", ""))(t)
	for _, sessionID := range []string{deleted.ID, kept.ID} {
		must(workspaces.AddAttachment(sessionID, "a", strings.NewReader("x")))(t)
	}
	run := must(node.StartRun(ctx, adminScope, state.StartRunParams{Squad: "solo", Prompt: "Work.", SessionID: deleted.ID}))(t)
	node.Stop()
	// Only the rows are deleted, as by a node that crashes after the commit.
	requireNoError(t, node.Store.Writer.DeleteRun(ctx, adminScope, run.ID))
	must(node.Store.Sessions.DeleteIfEmpty(ctx, adminScope, deleted.ID))(t)
	checkEqual(t, "files exist before the restart", workspaces.GetRunDirectory(run.ID).Exists() && workspaces.GetAttachmentDirectory(deleted.ID).Exists(), true)

	// The session's deletion is old enough to be completed; the run's stays scheduled.
	must(node.Store.DB.Pool.Exec(ctx, `update file_deletions set deleted_at = now() - interval '2 days' where owner_id = $1`, deleted.ID))(t)
	node.startPeer()
	rowCount := 0
	for deadline := time.Now().Add(defaultTimeout); rowCount != 1 && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		requireNoError(t, node.Store.DB.Pool.QueryRow(ctx, `select count(*) from file_deletions`).Scan(&rowCount))
	}
	checkEqual(t, "scheduled deletions", rowCount, 1)
	checkEqual(t, "the run's workspace exists", workspaces.GetRunDirectory(run.ID).Exists(), false)
	checkEqual(t, "the deleted session's attachments exist", workspaces.GetAttachmentDirectory(deleted.ID).Exists(), false)
	checkEqual(t, "the other session's attachments exist", workspaces.GetAttachmentDirectory(kept.ID).Exists(), true)
}
