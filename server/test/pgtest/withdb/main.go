// Command withdb runs a command, such as go test, with one temporary Postgres for all its tests.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"squadwatch/server/test/pgtest"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "withdb:", err)
		os.Exit(1)
	}
}

func run(args []string) (err error) {
	if len(args) == 0 {
		return errors.New("usage: withdb COMMAND [ARGUMENT...]")
	}
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if os.Getenv(pgtest.DatabaseURLVariable) != "" {
		return cmd.Run()
	}
	url, stop, err := pgtest.StartTemporary(ctx)
	if err != nil {
		return err
	}
	cmd.Env = append(os.Environ(), pgtest.DatabaseURLVariable+"="+url)
	return errors.Join(cmd.Run(), stop())
}
