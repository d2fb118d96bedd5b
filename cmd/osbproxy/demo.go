package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"osbproxy/internal/demo"
	"osbproxy/internal/render"
	"osbproxy/internal/samplebroker"
)

const anyPort = "127.0.0.1:0"

type demoCmd struct {
	Once        bool   `help:"Exit after the story, with 1 if a step went wrong."`
	Listen      string `placeholder:"HOST:PORT" help:"The OSB API. Default: 127.0.0.1:8080, or any free port."`
	AdminListen string `placeholder:"HOST:PORT" help:"The admin API and console. Default: 127.0.0.1:8081, or any free port."`
}

func (*demoCmd) Help() string {
	return `Plays the story with a real OSB client, then stays up and prints commands to paste. Its data is in a temporary folder, which it removes.

Examples:

	osbproxy demo
	osbproxy demo --once`
}

func (c *demoCmd) Run(ctx context.Context) (err error) {
	// Neither a closed terminal nor a closed pipe may leave the data behind.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	dir, err := os.MkdirTemp("", "osbproxy-demo-")
	if err != nil {
		return fmt.Errorf("the demo needs a temporary folder (%w): set TMPDIR to one", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return err
	}
	stage := demo.Stage{BrokerURL: "http://" + listener.Addr().String(), Username: "demo", Password: strings.ToLower(rand.Text()[:12]), Scratch: dir}
	stage.Broker = samplebroker.New(stage.Username, stage.Password)
	sample := &http.Server{Handler: stage.Broker, ReadHeaderTimeout: 10 * time.Second}
	go sample.Serve(listener) //nolint:errcheck // the story fails if the broker is not there
	defer sample.Close()      //nolint:errcheck // it holds nothing that lasts

	page := render.New(os.Stdout)
	page.Line("Starting a private Postgres, a sample broker and the proxy.")
	proxy, err := c.start(ctx, stage, dir)
	if err != nil {
		return err
	}
	stage.ProxyURL = proxy.ports.osbURL
	if err := demo.Play(stage, page); err != nil {
		return errors.Join(fmt.Errorf("the demo went wrong: %w", err), proxy.stop())
	}
	if c.Once {
		page.Line("")
		page.Line("Every step went as it should.")
		return errors.Join(page.Err(), proxy.stop())
	}
	defer announceDemo(adminAddress{URL: proxy.ports.adminURL, Token: proxy.adminToken})()
	if demo.Invite(page, stage, os.Args[0], proxy.ports.adminURL, proxy.adminToken); page.Err() != nil {
		return errors.Join(page.Err(), proxy.stop())
	}
	return proxy.wait(ctx)
}

// start takes none of serve's variables, so the demo never touches a real database or broker.
func (c *demoCmd) start(ctx context.Context, stage demo.Stage, dir string) (*server, error) {
	serve := &serveCmd{}
	if err := errors.Join(kong.ApplyDefaults(serve), os.Unsetenv("VCAP_SERVICES")); err != nil {
		return nil, err
	}
	serve.Brokers = brokerFlags{BrokerURL: stage.BrokerURL, BrokerUsername: stage.Username, BrokerPassword: stage.Password}
	serve.Database.DataDir, serve.ShutdownTimeout = dir, duration(2*time.Second)
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))

	if !c.Once {
		serve.Listen, serve.AdminListen = cmp.Or(c.Listen, "127.0.0.1:8080"), cmp.Or(c.AdminListen, serve.AdminListen)
		if proxy, err := startServer(ctx, serve, log); !errors.Is(err, syscall.EADDRINUSE) {
			return proxy, err
		}
	}
	serve.Listen, serve.AdminListen = cmp.Or(c.Listen, anyPort), cmp.Or(c.AdminListen, anyPort)
	return startServer(ctx, serve, log)
}
