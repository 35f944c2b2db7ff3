// Package doctor checks a server's dependencies with the server's own code, and reports a fix for each failure.
package doctor

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"squadwatch/server/agent/tools/mcp"
	"squadwatch/server/config"
	"squadwatch/server/engine/definition"
	"squadwatch/server/platform/redact"
	"squadwatch/server/workspace/sandbox"
)

// Options are those of the server to check.
type Options struct{ ConfigDir, DataDir, DatabaseURL string }

// A Status is the result of a check.
type Status string

// The results. A server works despite a Warning.
const (
	StatusOK      Status = "ok"
	StatusWarning Status = "warning"
	StatusFailed  Status = "failed"
)

// A Finding is the outcome of one check.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

func newPassedFinding(check, format string, args ...any) Finding {
	return Finding{Check: check, Status: StatusOK, Detail: fmt.Sprintf(format, args...)}
}

func newFailedFinding(check string, err error, fix string) Finding {
	return Finding{Check: check, Status: StatusFailed, Detail: err.Error(), Fix: fix}
}

// Run reports each finding as it is made, and returns whether none has failed.
func Run(ctx context.Context, options Options, onFinding func(Finding)) (healthy bool) {
	healthy = true
	cfg, err := config.Load(options.ConfigDir, os.Getenv)
	redactor := redact.New(cfg.ListSecrets()...)
	addFinding := func(finding Finding) {
		if healthy = healthy && finding.Status != StatusFailed; ctx.Err() == nil {
			finding.Detail = redactor.RedactText(finding.Detail)
			onFinding(finding)
		}
	}

	addFinding(checkDatabase(ctx, options))
	if err != nil {
		addFinding(newFailedFinding("config", err, "Correct it and run doctor again; the other checks need it."))
		return false
	}
	servers := mcp.NewServers(cfg.MCP)
	defer servers.Close()
	addFinding(checkSquads(options.ConfigDir, servers))
	checkModels(ctx, cfg.Models, addFinding)
	for _, name := range slices.Sorted(maps.Keys(cfg.MCP)) {
		addFinding(checkMCPServer(ctx, servers, name))
	}
	addFinding(checkSandbox(ctx, cfg.Shell))
	return healthy
}

func checkSquads(configDir string, servers *mcp.Servers) Finding {
	squads, err := definition.Load(filepath.Join(configDir, "squads"), servers.IsConfigured)
	if err != nil {
		return newFailedFinding("config", err, "Correct the squad's file.")
	}
	return newPassedFinding("config", "%s, with the squads %s", configDir, strings.Join(slices.Sorted(maps.Keys(squads)), ", "))
}

func checkMCPServer(ctx context.Context, servers *mcp.Servers, name string) Finding {
	tools, err := servers.ListTools(ctx, "", name)
	if err != nil {
		return newFailedFinding("mcp", err, "Check its command or url under mcp_servers in config.yaml. A command gets only PATH and what env lists.")
	}
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	return newPassedFinding("mcp", "%s offers %d tools: %s", name, len(tools), strings.Join(names, ", "))
}

func checkSandbox(ctx context.Context, settings sandbox.Settings) Finding {
	if sandboxErr := sandbox.New(ctx, settings).ProbeError(); sandboxErr != nil {
		return Finding{
			Check: "sandbox", Status: StatusWarning, Detail: sandboxErr.Error(),
			Fix: getSandboxFix(appArmorSysctlPath),
		}
	}
	return newPassedFinding("sandbox", "bubblewrap works")
}
