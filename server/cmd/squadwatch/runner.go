package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"squadwatch/server/agent/backend"
	"squadwatch/server/agent/llm"
	"squadwatch/server/agent/loop"
	"squadwatch/server/agent/runner"
	"squadwatch/server/agent/tools/shell"
	"squadwatch/server/config"
	"squadwatch/server/platform/redact"
	"squadwatch/server/workspace/sandbox"
)

func newRunnerCommand() *cobra.Command {
	var addr, configDir string
	var program backend.Settings
	var runner runner.Runner
	cmd := &cobra.Command{
		Use:   "runner [-- PROGRAM ARGS…]",
		Short: "Do squad members' work for a server on another machine",
		Long: `A runner does the steps of members whose backend names its URL, with the built-in
loop and its own model, or with the program after --. Callers must send the token in
SQUADWATCH_RUNNER_TOKEN, or if that is not set, the one in SQUADWATCH_TOKEN.`,
		Example: `  squadwatch runner --addr 0.0.0.0:7171
  squadwatch runner --pass-env HOME -- pi --mode rpc --no-session`,
		RunE: func(cmd *cobra.Command, args []string) error {
			runner.Token = strings.TrimSpace(cmp.Or(os.Getenv("SQUADWATCH_RUNNER_TOKEN"), os.Getenv("SQUADWATCH_TOKEN")))
			if runner.Token == "" {
				return errors.New("set SQUADWATCH_RUNNER_TOKEN to a long random secret that callers must send")
			}
			tempDir, err := os.MkdirTemp("", "squadwatch-runner-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(tempDir)
			if program.Command = args; len(args) > 0 {
				err = configureSubprocess(&runner, program)
			} else {
				err = configureLoop(cmd.Context(), &runner, configDir, tempDir)
			}
			if err != nil {
				return err
			}
			listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", addr)
			if err != nil {
				return fmt.Errorf("%w; choose another address with --addr", err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The runner listens on http://%s\n", listener.Addr())
			return runner.Serve(cmd.Context(), listener)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&addr, "addr", "127.0.0.1:7171", "the address to listen on")
	flags.StringVar(&configDir, "config-dir", config.DefaultDir(), "the folder with config.yaml, for the built-in loop's model and shell")
	flags.BoolVar(&runner.Unattended, "unattended", false, "approve every command that needs approval; for a runner in a container of its own")
	flags.StringVar(&program.Format, "format", "", "the program's output format (default: recognised from the output)")
	flags.StringSliceVar(&program.PassEnv, "pass-env", nil, "environment variables that the program may see")
	return cmd
}

func configureSubprocess(runner *runner.Runner, program backend.Settings) error {
	if err := program.Validate(); err != nil {
		return err
	}
	if _, err := exec.LookPath(program.Command[0]); err != nil {
		return err
	}
	runner.Backend, runner.Redactor = backend.New(program), redact.New(append(program.ListSecrets(), runner.Token)...)
	return nil
}

func configureLoop(ctx context.Context, runner *runner.Runner, configDir, tempDir string) error {
	settings, err := config.Load(configDir, os.Getenv)
	if err != nil {
		return err
	}
	if !settings.Models.IsConfigured() {
		return errors.New("the runner has no model: set SQUADWATCH_MODEL, OPENAI_BASE_URL and OPENAI_API_KEY, or name a program after --")
	}
	model, err := llm.NewModels(settings.Models).GetModel("")
	if err != nil {
		return err
	}
	runner.Backend, runner.Redactor = loop.Loop{Model: model}, redact.New(append(settings.ListSecrets(), runner.Token)...)
	runner.Shell = shell.NewManager(sandbox.New(ctx, settings.Shell, configDir), tempDir)
	return nil
}
