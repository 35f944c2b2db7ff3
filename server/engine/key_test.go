package engine_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/engine/state"
	"squadwatch/server/platform/datadir"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

// verifyKey does the data directory checks of a server's startup.
func (node *fixture) verifyKey(abandonedKeyID string) error {
	dir := must(datadir.Open(node.options.dataDir))(node.t)
	requireNoError(node.t, dir.Verify(node.t.Context(), state.NewRepository(node.Store)))
	return dir.VerifyKey(node.t.Context(), state.NewRepository(node.Store), abandonedKeyID)
}

func TestLostKeyMustBeRestoredOrAbandoned(t *testing.T) {
	for name, corruptKey := range map[string]func(path string) error{
		"missing":   os.Remove,
		"empty":     func(path string) error { return os.WriteFile(path, nil, 0o600) },
		"different": func(path string) error { return os.WriteFile(path, []byte("another key"), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			node := newFixture(t, fixtureOptions{}, llmtest.ReplyByTurn(newTextReply("Done.")))
			run := node.awaitEnd(node.startSquad("solo", "Count"), event.Succeeded)
			node.Stop()
			path := filepath.Join(node.options.dataDir, "key")
			original := must(os.ReadFile(path))(t)
			expectKeyError := func(abandonedKeyID string) (keyID string) {
				t.Helper()
				err := node.verifyKey(abandonedKeyID)
				if err == nil {
					t.Fatal("VerifyKey returned nil, expected an error")
				}
				checkContains(t, "error", err.Error(), path, name, "restore")
				return regexp.MustCompile(`--abandon-key (\w+)`).FindStringSubmatch(err.Error())[1]
			}

			// key_check is still null, as in a database that predates the column.
			requireNoError(t, corruptKey(path))
			expectKeyError("")
			requireNoError(t, os.WriteFile(path, original, 0o600))
			requireNoError(t, node.verifyKey(""))

			requireNoError(t, corruptKey(path))
			keyID := expectKeyError("wrong")
			requireNoError(t, node.verifyKey(keyID))
			requireNoError(t, node.verifyKey(""))
			node = node.startPeer()
			_, err := node.Rerun(t.Context(), adminScope, run.ID, "work", state.Limits{}, "")
			checkErrorCode(t, err, errorcode.Conflict, "start a new run")
			node.awaitEnd(node.startRun(state.StartRunParams{Squad: "solo", Prompt: "Continue", SessionID: run.SessionID}), event.Succeeded)

			requireNoError(t, os.Remove(path))
			if node.verifyKey(keyID) == nil {
				t.Error("VerifyKey accepted the previous key's ID for a second lost key")
			}
		})
	}
}

func TestMissingKeyIsGeneratedWithoutEncryptedData(t *testing.T) {
	node := newFixture(t, fixtureOptions{}, llmtest.ReplyByTurn(newTextReply("Done.")))
	requireNoError(t, node.verifyKey(""))
	requireNoError(t, os.Remove(filepath.Join(node.options.dataDir, "key")))
	requireNoError(t, node.verifyKey(""))
	checkEqual(t, "key length", len(must(datadir.Open(node.options.dataDir))(t).Key), 32)
}
