// Command osbproxy is a proxy for the Open Service Broker API, and the tools that go with it.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"osbproxy/internal/adminclient"
	"osbproxy/internal/render"
)

// Exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitNotFound    = 3
	exitDenied      = 4
	exitUnreachable = 5
)

// commands are all that osbproxy does. A flag has a variable unless it is
// tagged env:"-", as those are that choose what one run acts on, shows or destroys.
type commands struct {
	Serve serveCmd `cmd:"" group:"Run" help:"Run the proxy."`
	Demo  demoCmd  `cmd:"" group:"Run" help:"See it work: a private Postgres, a sample broker and the proxy."`

	Check    checkCmd    `cmd:"" group:"Try first" help:"Check a configuration, and show what each plan can update."`
	Validate validateCmd `cmd:"" group:"Try first" help:"Convert and validate parameters against a saved catalog."`

	Status      statusCmd      `cmd:"" group:"Operate" help:"Show the brokers, their upstreams and their conditions."`
	Instances   instancesCmd   `cmd:"" group:"Operate" help:"List instances."`
	Explain     explainCmd     `cmd:"" group:"Operate" help:"Show an instance's history, and why each key was sent or not."`
	Preview     previewCmd     `cmd:"" group:"Operate" help:"Show what would become of an update. Nothing changes."`
	Report      reportCmd      `cmd:"" group:"Operate" help:"Count the decisions and refusals of each plan and key."`
	Credentials credentialsCmd `cmd:"" group:"Operate" help:"List, name, retire and revoke shared credentials."`
	Resync      resyncCmd      `cmd:"" group:"Operate" help:"Make every key of an instance uncertain, and give up its stuck operation."`
	Import      importCmd      `cmd:"" group:"Operate" help:"Record instances that are older than the proxy."`

	Migrate    migrateCmd    `cmd:"" group:"Maintain" help:"Bring the database up to this release's format. Serve does so too."`
	Keygen     keygenCmd     `cmd:"" group:"Maintain" help:"Print a new encryption key."`
	Rekey      rekeyCmd      `cmd:"" group:"Maintain" help:"Seal all stored values anew with the first encryption key, while the proxy serves."`
	Restored   restoredCmd   `cmd:"" group:"Maintain" help:"Mark a database that was restored from a backup as out of date. Run it before serving."`
	Version    versionCmd    `cmd:"" group:"Maintain" help:"Print the version."`
	Completion completionCmd `cmd:"" group:"Maintain" help:"Print the script that completes commands in a shell."`
}

func newParser(ctx context.Context) *kong.Kong {
	return kong.Must(&commands{},
		kong.Name("osbproxy"),
		kong.Description("A proxy for the Open Service Broker API: forwards only changed parameters, and shares credentials.\n\n"+
			"Exit codes: 0 done, 1 failed or found a fault, 2 wrong usage, 3 not found or ambiguous, 4 token refused, 5 proxy unreachable."),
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
	parser := newParser(ctx)
	kongplete.Complete(parser, kongplete.WithPredictor("file", complete.PredictFiles("*")))
	command, err := parser.Parse(args)
	if err != nil {
		err = usageError("%s (see --help)", withoutValues(err.Error(), args[0]))
	} else if err = command.Run(); err == nil {
		return 0
	}
	prefix := "osbproxy: "
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(os.Stderr, prefix+render.Text(line))
		prefix = ""
	}
	return exitCode(err)
}

// withoutValues rewords those of the parser's messages that quote a word in the wrong place, which may be a secret.
func withoutValues(message, command string) string {
	if flag, _, ok := strings.Cut(message, ": expected "); ok && strings.Contains(message, "perhaps try") {
		return fmt.Sprintf("%s needs a value: write one that starts with a dash as %[1]s=VALUE", flag)
	}
	if rest, ok := strings.CutPrefix(message, "unexpected argument "); ok {
		if word, _, _ := strings.Cut(rest, ", did you mean"); word != command {
			return "there is an argument too many: quote a value that holds spaces, and put none after ="
		}
	}
	return message
}

func exitCode(err error) int {
	if coded, ok := errors.AsType[exitError](err); ok {
		return coded.code
	}
	if refusal, ok := errors.AsType[*adminclient.Error](err); ok {
		switch refusal.Status {
		case http.StatusNotFound, http.StatusMultipleChoices:
			return exitNotFound
		case http.StatusUnauthorized, http.StatusForbidden:
			return exitDenied
		case 0, http.StatusServiceUnavailable:
			return exitUnreachable
		}
	}
	return exitFailed
}

// exitError is an error with an exit code of its own.
type exitError struct {
	error
	code int
}

func usageError(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), exitUsage}
}
