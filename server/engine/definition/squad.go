// Package definition reads squad files: the built-in ones, and the operator's.
package definition

import (
	"slices"
	"strings"

	"squadwatch/server/agent/backend"
	"squadwatch/server/engine/plan"
)

// A Squad defines members and their workflow: fixed Steps, an Organizer that plans the steps, or a single member that
// receives the prompt.
type Squad struct {
	// Name defaults to the file name without its extension.
	Name        string `yaml:"name"`
	Description string `yaml:"description"`
	// Instructions are appended to every member's instructions.
	Instructions string      `yaml:"instructions"`
	Members      []Member    `yaml:"members"`
	Steps        []plan.Step `yaml:"steps"`
	Organizer    string      `yaml:"organizer"`
	// Fallback is the plan that is used if the organizer returns no valid plan.
	Fallback []plan.Step `yaml:"fallback"`
	// Leader is the role that writes the answer from every step's output. It defaults to Organizer. If both are empty, the last
	// step's output is the answer.
	Leader string `yaml:"leader"`
}

// A Member is one role of a squad.
type Member struct {
	Role             string `yaml:"role"`
	Name             string `yaml:"name"`
	Responsibilities string `yaml:"responsibilities"`
	Instructions     string `yaml:"instructions"`
	// Model is a provider's name, or a model of the default provider.
	Model string `yaml:"model"`
	// Tools lists the tools that the member may call, and Approve the subset that requires approval.
	Tools   Grants `yaml:"tools"`
	Approve Grants `yaml:"approve"`
	// Network gives the member's commands network access without approval.
	Network bool `yaml:"network"`
	// Backend, if set, replaces the built-in agent loop.
	Backend *backend.Settings `yaml:"backend"`
}

// Names of the tools that the engine implements.
const (
	DelegateTool = "delegate"
	SendBackTool = "send_back"
)

var builtinTools = []string{
	"read_file", "write_file", "edit_file", "list_files", "grep", "web_search", "web_fetch",
	"shell", "task_output", "task_kill", DelegateTool, SendBackTool,
}

// Grants is a list of tool permissions. Each element is a built-in tool, an MCP server (all of its tools), or server__tool.
type Grants []string

func getServerName(tool string) string {
	server, _, _ := strings.Cut(tool, "__")
	return server
}

// IncludesTool reports whether g contains tool or its MCP server.
func (g Grants) IncludesTool(tool string) bool {
	return slices.Contains(g, tool) || slices.Contains(g, getServerName(tool))
}

// ListServers returns the distinct MCP servers that g refers to.
func (g Grants) ListServers() []string {
	var servers []string
	for _, grant := range g {
		if server := getServerName(grant); !slices.Contains(builtinTools, grant) && !slices.Contains(servers, server) {
			servers = append(servers, server)
		}
	}
	return servers
}

// ListMCPTools returns the elements of g that have the form server__tool.
func (g Grants) ListMCPTools() []string {
	return slices.DeleteFunc(slices.Clone(g), func(grant string) bool { return getServerName(grant) == grant })
}

// FindMember returns the member with role, or nil.
func (s *Squad) FindMember(role string) *Member {
	if i := slices.Index(s.Roles(), role); i >= 0 {
		return &s.Members[i]
	}
	return nil
}

// Roles returns the members' roles in the file's order.
func (s *Squad) Roles() []string {
	roles := make([]string, len(s.Members))
	for i, member := range s.Members {
		roles[i] = member.Role
	}
	return roles
}

// Tools returns the sorted union of the members' Tools.
func (s *Squad) Tools() []string {
	tools := []string{}
	for _, member := range s.Members {
		tools = append(tools, member.Tools...)
	}
	slices.Sort(tools)
	return slices.Compact(tools)
}

// ListSecrets returns the values in the squads' backend settings that must be redacted.
func ListSecrets(squads map[string]*Squad) []string {
	var secrets []string
	for _, squad := range squads {
		for _, member := range squad.Members {
			if member.Backend != nil {
				secrets = append(secrets, member.Backend.ListSecrets()...)
			}
		}
	}
	return secrets
}

// IsSingleMember reports whether the squad has one member, which receives the prompt unchanged.
func (s *Squad) IsSingleMember() bool { return s.Organizer == "" && len(s.Steps) == 0 }
