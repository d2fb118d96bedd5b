//go:build extra

package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"osbproxy/integration/harness"
	"osbproxy/internal/testdb"
)

func TestManifestsAppServesOnOnePortWithItsBoundDatabase(t *testing.T) {
	t.Parallel()
	b, database := harness.NewBroker(t, harness.BrokerOptions{}), testdb.New(t)
	vars := strings.NewReplacer(
		"((encryption_key))", harness.EncryptionKey, "((admin_token))", harness.AdminToken, "((viewer_token))", harness.ViewerToken,
		"((broker_url))", b.URL, "((broker_username))", harness.Username, "((broker_password))", harness.Password)
	var manifest struct {
		Applications []struct {
			Command  string
			Health   string `json:"health-check-http-endpoint"`
			Services []string
			Env      map[string]string
		}
	}
	decode(t, vars.Replace(read(t, source("cloudfoundry", "manifest.yml"))), &manifest)
	app := manifest.Applications[0]

	host, port, _ := strings.Cut(localAddress(t), ":")
	env := []string{"PORT=" + port, fmt.Sprintf(`VCAP_SERVICES={"postgres":[
		{"name":"reports","tags":[],"credentials":{"uri":%q}},
		{"name":%q,"tags":["sql"],"credentials":{"uri":%q,"port":5432}}]}`, database+"_of_another", app.Services[0], database)}
	for name, value := range app.Env {
		env = append(env, name+"="+value)
	}
	cmd := harness.Command(t, env)
	harness.Must(t, os.Symlink(harness.Binary(), filepath.Join(cmd.Dir, "osbproxy")))
	harness.Must(t, os.Symlink(source("cloudfoundry", "osbproxy.yaml"), filepath.Join(cmd.Dir, "osbproxy.yaml")))
	cmd.Path, cmd.Args = "/bin/sh", []string{"sh", "-c", "exec " + strings.ReplaceAll(app.Command, "=:$PORT", "="+host+":$PORT")}
	launch(t, cmd)

	route := harness.NewPlatform(t, "http://"+host+":"+port)
	works(t, b, route, route, route)
	harness.SameJSON(t, harness.SQL(t, database, `SELECT id FROM instances`), `[["db"]]`)
	route.Do("GET", app.Health, "", harness.Header("Authorization", "")).Want(200)
	route.Do("GET", "/metrics", "", harness.Header("Authorization", "")).Want(401)
	route.Do("GET", "/metrics", "", harness.Bearer(harness.ViewerToken)).Want(200)
	if timeout := shutdownTimeout(t, strings.Fields(app.Command)); timeout >= 10*time.Second {
		t.Errorf("a shutdown of %v outlasts Cloud Foundry's patience", timeout)
	}
}
