package definition_test

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"squadwatch/server/engine/definition"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

func isServer(name string) bool { return name == "github" }

const sampleSquadYAML = `description: Notes
members:
  - role: reader
    tools: [read_file, github]
    approve: [github__merge]
  - role: writer
    instructions: |
      Be brief.
      Be right.
steps:
  - id: read
    role: reader
  - id: write
    role: writer
    needs: [read]
`

func TestParseErrorsIncludePathAndLine(t *testing.T) {
	for _, c := range []struct{ old, new, expected string }{
		{"    tools:", "    toolz:", `:4: unknown field "toolz"`},
		{"read_file,", "read_flie,", `:4: "read_flie" is neither a tool nor an MCP server`},
		{"[github__merge]", "[shell]", `:5: "shell" is not among this member's tools`},
		{"  - role: writer", "  - name: Writer", ":6: member 2 has no role"},
		{"  - role: writer", "  - role: Reader", `:6: two members have the role "Reader"`},
		{"  - role: writer", "  - role: ../writer", `:6: the role "../writer" must be`},
		{"    role: writer", "    role: editor", `:14: no member has the role "editor"`},
		{"    role: writer\n", "", ":13: step 2 has no role"},
		{"[read]", "[raed]", `:15: step "write" needs "raed"`},
		{"[read]", "[write]", ":15: the steps form a cycle: write needs write"},
		{"steps:", "organizer: reader\nsteps:", ":11: a squad has either steps or an organizer"},
		{"steps:", "leader: boss\nsteps:", `:10: no member has the role "boss"`},
		{"steps:", "    backend: {format: pi}\nsteps:", ":10: backend: needs either a command or a url"},
		{"    approve:", "    backend: {command: [pi]}\n    approve:", ":6: approve cannot be combined with backend"},
		{"steps:", "fallback:", ":10: only a squad with an organizer has a fallback"},
		{sampleSquadYAML[strings.Index(sampleSquadYAML, "steps:"):], "", ":2: a squad of several members needs"},
		{sampleSquadYAML, "", ":1: a squad needs at least one member"},
	} {
		_, err := definition.Parse("squads/notes.yaml", []byte(strings.Replace(sampleSquadYAML, c.old, c.new, 1)), isServer)
		if !apperror.HasCode(err, errorcode.Invalid) || !strings.HasPrefix(err.Error(), "squads/notes.yaml"+c.expected) {
			t.Errorf("with %q: got %v, expected %s", c.new, err, c.expected)
		}
	}
}

func TestParseAcceptsBOMCRLFCommentsAndMixedCase(t *testing.T) {
	expected, err := definition.Parse("notes.yaml", []byte(sampleSquadYAML), isServer)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		"\uFEFF" + strings.ReplaceAll(sampleSquadYAML, "\n", "\r\n"),
		"\n# Ours\n---\n" + sampleSquadYAML + "\n\n",
		strings.NewReplacer("read_file", "Read_File", "    role: writer", "    role: WRITER", "[read]", "[Read]").Replace(sampleSquadYAML),
	} {
		if actual, err := definition.Parse("Notes.YML", []byte(text), isServer); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("Parse(%q) = %+v, %v; expected %+v", text, actual, err, expected)
		}
	}
}

func TestLoadAddsToAndReplacesBuiltins(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"notes.yml": sampleSquadYAML, "solo.yaml": sampleSquadYAML, ".#draft.yaml": "{", "README.md": "{"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	squads, err := definition.Load(dir, isServer)
	if err != nil {
		t.Fatal(err)
	}
	if actual := strings.Join(slices.Sorted(maps.Keys(squads)), " "); actual != "coder notes researcher solo standard" || squads["solo"].Description != "Notes" {
		t.Errorf("squads: %s; solo is %q", actual, squads["solo"].Description)
	}
	if actual := strings.Join(squads["standard"].Roles(), " "); actual != "organizer searcher analyst regulatory engineer writer reviewer leader" {
		t.Errorf("unexpected roles of squad standard: %s", actual)
	}
	if squads, err := definition.Load(filepath.Join(dir, "absent"), isServer); err != nil || len(squads) != 4 {
		t.Errorf("without a directory: %d squads, %v", len(squads), err)
	}
}

func TestGrants(t *testing.T) {
	grants := definition.Grants{"grep", "github", "jira__search"}
	for tool, expected := range map[string]bool{"grep": true, "shell": false, "github__merge": true, "jira__search": true, "jira__delete": false} {
		if grants.IncludesTool(tool) != expected {
			t.Errorf("IncludesTool(%q) = %v, expected %v", tool, !expected, expected)
		}
	}
	if actual := grants.ListServers(); !slices.Equal(actual, []string{"github", "jira"}) {
		t.Errorf("ListServers() = %v, expected [github jira]", actual)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sampleSquadYAML))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := definition.Parse("s.yaml", data, isServer); err != nil && !strings.HasPrefix(err.Error(), "s.yaml:") {
			t.Errorf("error %q lacks the prefix s.yaml:", err)
		}
	})
}
