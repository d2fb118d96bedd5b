// Command osbproxy is a proxy for the Open Service Broker API, and the tools that go with it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

// Exit codes.
const (
	exitFailed = 1
	exitUsage  = 2
)

type commands struct {
	Serve serveCmd `cmd:"" group:"Run" help:"Run the proxy."`
	Demo  demoCmd  `cmd:"" group:"Run" help:"See it work: a private Postgres, a sample broker and the proxy."`

	Check checkCmd `cmd:"" group:"Try first" help:"Check a configuration, and show what each plan can update."`

	Migrate  migrateCmd  `cmd:"" group:"Maintain" help:"Bring the database up to this release's format. Serve does so too."`
	Keygen   keygenCmd   `cmd:"" group:"Maintain" help:"Print a new encryption key."`
	Rekey    rekeyCmd    `cmd:"" group:"Maintain" help:"Seal all stored values anew with the first encryption key, while the proxy serves."`
	Restored restoredCmd `cmd:"" group:"Maintain" help:"Mark a database that was restored from a backup as out of date. Run it before serving."`
	Version  versionCmd  `cmd:"" group:"Maintain" help:"Print the version."`
}

func newParser(ctx context.Context) *kong.Kong {
	return kong.Must(&commands{},
		kong.Name("osbproxy"),
		kong.Description("A proxy for the Open Service Broker API: forwards only changed parameters, and shares credentials."),
		kong.DefaultEnvars("OSBPROXY"),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
	)
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:]))
}

func run(ctx context.Context, args []string) int {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := newParser(ctx).Parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "osbproxy: %v (see --help)\n", err)
		return exitUsage
	}
	if err := command.Run(); err != nil {
		fmt.Fprintf(os.Stderr, "osbproxy: %v\n", err)
		if coded, ok := errors.AsType[exitError](err); ok {
			return coded.code
		}
		return exitFailed
	}
	return 0
}

// exitError is an error with an exit code of its own.
type exitError struct {
	error
	code int
}

func usageError(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), exitUsage}
}
