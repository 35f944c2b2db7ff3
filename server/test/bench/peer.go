package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
)

const peerDir = "server/test/bench/peer"

// installPeer checks Node's version, and installs the locked packages unless they are there.
func installPeer(ctx context.Context) error {
	const fix = "put Node.js 26 or newer first on PATH (from nodejs.org, or conda-forge's nodejs), or leave the peer out with -peer=false"
	version, err := exec.CommandContext(ctx, "node", "--version").Output()
	if err != nil {
		return fmt.Errorf("%w: %s", err, fix)
	}
	var major int
	if _, err := fmt.Sscanf(string(version), "v%d", &major); err != nil || major < 26 {
		return fmt.Errorf("the benchmark requires Node.js 26, found %d: %s", major, fix)
	}
	if _, err := os.Stat(peerDir + "/node_modules/.package-lock.json"); err == nil {
		return nil
	}
	install := exec.CommandContext(ctx, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	install.Dir, install.Stdout, install.Stderr = peerDir, os.Stderr, os.Stderr
	if err := install.Run(); err != nil {
		return fmt.Errorf("npm ci in %s: %w", peerDir, err)
	}
	return nil
}

// newPeerCommand is PostGraphile in production mode, with room for 10,000 subscribers.
func newPeerCommand(ctx context.Context, _, databaseURL, _ string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "node", "--max-old-space-size=8192", peerDir+"/server.mjs")
	cmd.Env = append(os.Environ(), "DATABASE_URL="+databaseURL, "PORT=0", "NODE_ENV=production", "GRAPHILE_ENV=production")
	return cmd
}

// runWithBothServers gives the same work to Squadwatch and then to the peer. A peer that is left out or fails gives the zero value.
func runWithBothServers[T any](ctx context.Context, b *bench, nodes int, work func(context.Context, *deployment) (T, error)) (squadwatchResult, peerResult T, err error) {
	if squadwatchResult, err = runWithDeployment(ctx, b, b.newSquadwatchLauncher(), nodes, work); err != nil || !b.withPeer {
		return squadwatchResult, peerResult, err
	}
	result, err := runWithDeployment(ctx, b, newPeerCommand, nodes, work)
	if err != nil {
		log.Println("  the peer failed:", err)
		return squadwatchResult, peerResult, nil
	}
	return squadwatchResult, result, nil
}
