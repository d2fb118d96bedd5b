package main

import (
	"strings"

	"osbproxy/internal/config"
)

// brokerFlags say what there is to serve. Check takes them as serve does, so the two cannot disagree.
type brokerFlags struct {
	Config string `placeholder:"FILE" predictor:"file" help:"Brokers and their policies."`

	BrokerURL          string `name:"broker-url" placeholder:"URL" help:"Short for a configuration with one broker at path /, which platforms call with the broker's own credentials."`
	BrokerUsername     string `placeholder:"NAME" help:"Username of --broker-url."`
	BrokerPassword     string `placeholder:"PASSWORD" help:"Password of --broker-url."`
	BrokerPasswordFile string `placeholder:"FILE" predictor:"file" help:"File that holds --broker-password."`
}

// source is where the configuration comes from. Watcher is nil without --config.
type source struct {
	load    func() (*config.Config, error)
	watcher *config.Watcher
}

// read returns the configuration, and the way to read it again.
func (f brokerFlags) read() (*config.Config, source, error) {
	from := source{load: f.single}
	password, err := secret("broker-password", f.BrokerPassword, f.BrokerPasswordFile)
	switch {
	case err != nil:
		return nil, from, err
	case f.Config != "" && f.BrokerURL+f.BrokerUsername+password != "":
		return nil, from, usageError("--config and the --broker-* flags exclude each other: list the broker in the file")
	case f.Config != "":
		from.watcher = config.NewWatcher(f.Config)
		from.load = from.watcher.Load
	case f.BrokerURL == "":
		return nil, from, usageError("there is no broker to serve: give --broker-url, --broker-username and --broker-password, or --config")
	}
	cfg, err := from.load()
	return cfg, from, err
}

// single reads the password's file each time, so that a reload rotates it.
func (f brokerFlags) single() (*config.Config, error) {
	password, err := secret("broker-password", f.BrokerPassword, f.BrokerPasswordFile)
	if err != nil {
		return nil, &config.Faults{List: []config.Fault{{File: f.BrokerPasswordFile, Message: err.Error()}}}
	}
	cfg, err := config.Single(f.BrokerURL, f.BrokerUsername, password)
	if err != nil {
		return nil, usageError("%s", strings.ReplaceAll(err.Error(), "\n", ". "))
	}
	return cfg, nil
}
