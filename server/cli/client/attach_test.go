package client_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"squadwatch/server/cli/client"
)

func TestAttachments(t *testing.T) {
	t.Chdir(t.TempDir())
	err := os.CopyFS(".", fstest.MapFS{"rules/a.pdf": {}, "rules/eu/法规.docx": {}, "rules/.env": {}, "rules/.git/config": {}, "old/a.pdf": {}, ".notes": {}})
	if err != nil {
		t.Fatal(err)
	}
	attachments, err := client.ListAttachments([]string{"rules/", "old/a.pdf", ".notes"})
	var paths []string
	for _, attachment := range attachments {
		paths = append(paths, attachment.WorkspacePath)
	}
	if expected := []string{"rules/a.pdf", "rules/eu/法规.docx", "a.pdf", ".notes"}; err != nil || !slices.Equal(paths, expected) {
		t.Errorf("got %q, %v; expected %q", paths, err, expected)
	}
	for names, expected := range map[string]string{"old/a.pdf rules/a.pdf": "has the name a.pdf too", "absent": "cannot attach absent"} {
		if _, err := client.ListAttachments(strings.Fields(names)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: %v, expected %q", names, err, expected)
		}
	}
}
