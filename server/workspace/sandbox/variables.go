package sandbox

import (
	"maps"
	"os"
	"path/filepath"
)

var baseEnv = map[string]string{
	"LANG": "C.UTF-8", "TERM": "dumb", "CI": "true", "PAGER": "cat", "GIT_TERMINAL_PROMPT": "0",
	"PYTHONUNBUFFERED": "1", "npm_config_update_notifier": "false",
}

// BuildNoHooksGitEnv returns environment variables for an unsandboxed process in a workspace. They disable the git hooks
// and file system monitor that a member could have configured in .git.
func BuildNoHooksGitEnv() map[string]string {
	return map[string]string{
		"GIT_CONFIG_COUNT": "2",
		"GIT_CONFIG_KEY_0": "core.hooksPath", "GIT_CONFIG_VALUE_0": os.DevNull,
		"GIT_CONFIG_KEY_1": "core.fsmonitor", "GIT_CONFIG_VALUE_1": "false",
	}
}

// buildVariables returns a command's environment variables, except HOME.
//
// Package managers initially use the host's read-only caches. From the run's first command with network access, they use
// caches in the run's home directory, so that downloads persist between commands.
func (e *RunEnvironment) buildVariables(tools *toolchains, network bool) (map[string]string, error) {
	isOnline := network || e.sandbox.probeErr != nil
	markerPath := filepath.Join(e.dir, "own-caches")
	if isOnline {
		if err := os.WriteFile(markerPath, nil, 0o600); err != nil {
			return nil, err
		}
	}
	env := maps.Clone(baseEnv)
	maps.Copy(env, tools.env)
	if _, err := os.Stat(markerPath); err == nil {
		maps.Copy(env, tools.runCacheEnv)
	} else {
		maps.Copy(env, tools.hostCacheEnv)
	}
	if !isOnline {
		// Without these, each download is retried for a minute or more before it fails.
		env["npm_config_offline"], env["CARGO_NET_OFFLINE"], env["PIP_RETRIES"] = "true", "true", "0"
	}
	maps.Copy(env, e.sandbox.settings.Env)
	return env, nil
}
