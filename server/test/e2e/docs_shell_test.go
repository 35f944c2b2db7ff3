package e2e

import (
	"cmp"
	"os/exec"
	"regexp"
	"strings"
	"syscall"

	"squadwatch/server/test/harness"
	"squadwatch/server/test/pgtest"
)

// skippedCommands lists the commands that are not run here, and why. Their squadwatch flags and make targets are still checked.
var skippedCommands = []struct{ command, reason string }{
	{`^([A-Z_]+=\S+ )*(make|go test|go run) `, "it builds or tests the checkout, as CI is doing"},
	{`^docker |openssl rand`, "it needs a Docker engine"},
	{`^(pg_dump|pg_restore|tar) |restored`, "TestBackupAndRestore takes these steps"},
}

// expectedOutputs lists what commands must print. One that lasts is then stopped; any other must exit with 0.
var expectedOutputs = []struct {
	command, output string
	lasts           bool
}{
	{`^squadwatch serve`, `/login\?`, true},
	{`^squadwatch runner`, `listens on`, true},
	{`^squadwatch watch`, docsAnswer + `|write_file`, true},
	{`^squadwatch ingest --follow`, runLinkPattern, true},
	{`^squadwatch exec|squadwatch ingest`, `is (SUCCEEDED|FAILED); ([2-9]|\d\d+) (new events|spans of work)\n`, false},
	{`^squadwatch run `, docsAnswer, false},
	{`^squadwatch apply`, docsFile, false},
	{`^curl .*/events`, `"lastSeq"`, false},
	{`^curl -T`, `rules\.pdf`, false},
}

var (
	assignmentPattern        = regexp.MustCompile(`^(export )?[A-Z_]+=`)
	squadwatchCommandPattern = regexp.MustCompile(`(?:^|[ (])(squadwatch [a-z][^)|>]*)`)
	serverCommandPattern     = regexp.MustCompile(`^squadwatch (serve|runner)\b`)
	addressFlagPattern       = regexp.MustCompile(` --addr \S+`)
	urlPattern               = regexp.MustCompile(`postgres://[^\s"']+|\w+://[^\s"'/]+`)
	runIDPattern             = regexp.MustCompile(`\$?\bRUN(_ID)?\b`)
)

func matchPattern(pattern, command string) bool {
	return regexp.MustCompile(pattern).MatchString(command)
}

// runShellBlock runs a block's commands one by one. Variables last until the block ends.
func (r *exampleRunner) runShellBlock(block string) {
	settings := ""
	for line := range strings.Lines(strings.ReplaceAll(block, "\\\n", " ")) {
		command := strings.TrimSpace(line)
		if command == "" || r.isSkipped(command) {
			continue
		}
		filled := r.substitutePlaceholders(command)
		r.runCommand(command, settings+filled)
		if assignmentPattern.MatchString(command) {
			settings += filled + "\n"
		}
	}
}

func (r *exampleRunner) isSkipped(command string) bool {
	for _, excuse := range skippedCommands {
		if !matchPattern(excuse.command, command) {
			continue
		}
		r.t.Logf("not run, since %s: %s", excuse.reason, command)
		if ours := squadwatchCommandPattern.FindStringSubmatch(command); ours != nil {
			r.startScript(ours[1] + " --help").RequireSuccess()
		} else if words := strings.Fields(command); words[0] == "make" {
			harness.StartProcess(r.t, exec.Command("make", "--dry-run", "-C", harness.GetModuleRoot(r.t), words[1])).RequireSuccess()
		}
		return true
	}
	return false
}

// substitutePlaceholders puts the test's own ids, folders and servers in place of an example's.
func (r *exampleRunner) substitutePlaceholders(command string) string {
	command = runIDPattern.ReplaceAllStringFunc(command, func(string) string { return r.getNewestRunField("id") })
	command = strings.NewReplacer(
		"SESSION_ID", r.getNewestRunField("sessionId"), "SESSION", r.getNewestRunField("sessionId"), "TOKEN_ID", r.tokenID,
		"/srv/squadwatch", r.t.TempDir(), "/etc/squadwatch", r.t.TempDir(),
	).Replace(command)
	command = urlPattern.ReplaceAllStringFunc(command, func(url string) string {
		if strings.HasPrefix(url, "postgres://") {
			return "'" + pgtest.URL(r.t) + "'"
		}
		local := r.hosts[url]
		if local == "" {
			r.t.Fatalf("%s has no stand-in on loopback: %s", url, command)
		}
		return local
	})
	command = serverCommandPattern.ReplaceAllString(addressFlagPattern.ReplaceAllString(command, ""), "$0 --addr 127.0.0.1:0")
	if matchPattern(`^squadwatch (serve|doctor)`, command) {
		// On some machines the embedded database would be downloaded.
		command = "SQUADWATCH_DATABASE_URL='" + pgtest.URL(r.t) + "' " + command
	}
	return command
}

func (r *exampleRunner) runCommand(command, script string) {
	output, isLongRunning := "", false
	for _, shows := range expectedOutputs {
		if output == "" && matchPattern(shows.command, command) {
			output, isLongRunning = shows.output, shows.lasts
		}
	}
	r.t.Log(command)
	process := r.startScript(script)
	if !isLongRunning {
		process.RequireSuccess()
	}
	process.AwaitOutput(cmp.Or(output, "^"))
	if isLongRunning {
		_ = syscall.Kill(-process.PID(), syscall.SIGTERM) // It may have ended by itself.
		process.Wait()
	}
}

func (r *exampleRunner) startScript(script string) *harness.Process {
	// With the trap, the shell waits for a command that is being stopped.
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", "trap : TERM\n"+script)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = r.projectDir, r.env, &syscall.SysProcAttr{Setpgid: true}
	process := harness.StartProcess(r.t, cmd)
	r.t.Cleanup(func() {
		if !process.HasExited() {
			_ = syscall.Kill(-process.PID(), syscall.SIGKILL)
		}
	})
	return process
}
