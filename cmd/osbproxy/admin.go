package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/adminclient"
)

// adminFlags are common to the clients of the admin API.
type adminFlags struct {
	Broker string `env:"-" placeholder:"NAME" help:"Only this broker."`
	outputFlag

	AdminURL       string `group:"Proxy" name:"admin-url" placeholder:"URL" help:"The proxy's admin address. Default: the proxy running on the data directory, else a running demo."`
	AdminToken     string `group:"Proxy" placeholder:"TOKEN" help:"The admin or viewer token. Default without --admin-url: that of the local proxy."`
	AdminTokenFile string `group:"Proxy" placeholder:"FILE" predictor:"file" help:"File that holds --admin-token."`
	AdminCAFile    string `group:"Proxy" name:"admin-ca-file" placeholder:"FILE" predictor:"file" help:"Certificates in PEM to trust for the proxy, instead of the system's."`
	DataDir        string `group:"Proxy" placeholder:"DIR" predictor:"file" help:"The local proxy's data directory, if it is not the default."`
}

// connect sends a token found on disk only to the address found beside it.
func (f adminFlags) connect() (*adminclient.Client, error) {
	token, err := secret("admin-token", f.AdminToken, f.AdminTokenFile)
	if err != nil {
		return nil, err
	}
	at := adminAddress{URL: f.AdminURL}
	if at.URL == "" {
		if at, err = localAdmin(f.DataDir); err != nil {
			return nil, err
		}
	}
	if token = cmp.Or(strings.TrimSpace(token), at.Token); token == "" {
		return nil, usageError("a token is needed: give --admin-token or --admin-token-file")
	}
	trust := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.AdminCAFile != "" {
		pem, err := readText(f.AdminCAFile, 16<<20)
		if err != nil {
			return nil, fmt.Errorf("--admin-ca-file: %w", err)
		}
		if trust.RootCAs = x509.NewCertPool(); !trust.RootCAs.AppendCertsFromPEM(pem) {
			return nil, usageError("--admin-ca-file %s holds no certificate in PEM", f.AdminCAFile)
		}
	}
	client, err := adminclient.New(at.URL, token, trust)
	if err != nil {
		return nil, exitError{err, exitUsage}
	}
	return client, nil
}

// instanceFlags are common to the commands about one instance.
type instanceFlags struct {
	Instance string `arg:"" help:"The instance's ID, or its name on the platform."`
	adminFlags
}

func (f instanceFlags) find(ctx context.Context) (*adminclient.Client, adminapi.Instance, error) {
	client, err := f.connect()
	if err != nil {
		return nil, adminapi.Instance{}, err
	}
	in, err := client.Find(ctx, f.Broker, f.Instance)
	return client, in, err
}
