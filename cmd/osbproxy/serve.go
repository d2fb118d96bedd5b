package main

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"os"
	"runtime"
	"strings"
	"time"
)

type serveCmd struct {
	Brokers brokerFlags `group:"Brokers" embed:""`

	Listen      string `group:"Listening" placeholder:"HOST:PORT" help:"The OSB API. Default: :$$PORT where that is set, else 127.0.0.1:8080."`
	AdminListen string `group:"Listening" placeholder:"HOST:PORT" default:"127.0.0.1:8081" help:"The admin API, console, /metrics, /healthz and /readyz. Equal to --listen: one port, on which /metrics needs a token. Default: ${default}."`
	TLSCert     string `group:"Listening" name:"tls-cert" placeholder:"FILE" help:"Certificate chain in PEM, for HTTPS on both ports. It is read again when it changes."`
	TLSKey      string `group:"Listening" name:"tls-key" placeholder:"FILE" help:"Private key of --tls-cert."`
	MaxInFlight int    `group:"Listening" default:"2000" help:"Requests in flight per broker, past which the answer is 503."`

	AdminToken      string `group:"Operators" placeholder:"TOKEN" help:"Bearer token that may do anything. Default without --database-url: generated into the data directory."`
	AdminTokenFile  string `group:"Operators" placeholder:"FILE" help:"File that holds --admin-token."`
	ViewerToken     string `group:"Operators" placeholder:"TOKEN" help:"Bearer token that changes nothing and sees no values."`
	ViewerTokenFile string `group:"Operators" placeholder:"FILE" help:"File that holds --viewer-token."`

	Database         databaseFlags `group:"Storage" embed:""`
	Keys             keyFlags      `group:"Storage" embed:""`
	HistoryRetention duration      `group:"Storage" default:"90d" help:"How long the history of operations is kept."`

	LogLevel        string   `group:"Process" enum:"debug,info,warn,error" default:"info" help:"One of ${enum}."`
	LogFormat       string   `group:"Process" enum:"text,json" default:"text" help:"One of ${enum}."`
	ShutdownTimeout duration `group:"Process" default:"60s" help:"How long requests in flight may take to finish after SIGTERM."`
}

func (*serveCmd) Help() string {
	return `Examples:

	osbproxy serve --broker-url https://broker.example.com --broker-username admin --broker-password-file password
	osbproxy serve --config osbproxy.yaml --database-url-file db-url --encryption-key-file key`
}

func (c *serveCmd) Run(ctx context.Context) error {
	defer runtime.KeepAlive(reserveHeap())
	s, err := startServer(ctx, c, c.logger())
	if err != nil {
		return err
	}
	return s.wait(ctx)
}

func (c *serveCmd) logger() *slog.Logger {
	opts := &slog.HandlerOptions{Level: map[string]slog.Level{
		"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError,
	}[c.LogLevel]}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, opts))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, opts))
}

// duration is a positive time.Duration that may also be given in days.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if days, ok := strings.CutSuffix(string(text), "d"); ok {
		if parsed, err = time.ParseDuration(days + "h"); parsed > math.MaxInt64/24 {
			parsed = 0
		}
		parsed *= 24
	}
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%q is not a length of time: give a positive number with a unit, such as 60s, 12h or 90d", text)
	}
	*d = duration(parsed)
	return nil
}
