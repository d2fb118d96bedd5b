//go:build extra

package deploy

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"osbproxy/integration/harness"
	"osbproxy/internal/testdb"
)

type composeService struct {
	Command, Volumes, Ports []string
	Environment             map[string]string
	StopGracePeriod         string `json:"stop_grace_period"`
}

func TestComposeFilesProxyServes(t *testing.T) {
	t.Parallel()
	b, database := harness.NewBroker(t, harness.BrokerOptions{}), parseURL(t, testdb.New(t))
	password, _ := database.User.Password()
	dotEnv := map[string]string{
		"POSTGRES_PASSWORD": password, "ENCRYPTION_KEY": harness.EncryptionKey, "ADMIN_TOKEN": harness.AdminToken,
		"BROKER_URL": b.URL, "BROKER_USERNAME": harness.Username, "BROKER_PASSWORD": harness.Password,
	}
	var file struct{ Services map[string]composeService }
	decode(t, read(t, source("compose", "compose.yaml")), &file)
	proxy, postgres := file.Services["osbproxy"], file.Services["postgres"]

	// The image names its database after its user.
	user := postgres.Environment["POSTGRES_USER"]
	addresses := map[string]string{}
	pairs := []string{user + "@postgres:5432/" + user, database.User.Username() + "@" + database.Host + database.Path}
	for _, published := range proxy.Ports {
		port := published[strings.LastIndex(published, ":"):]
		addresses[port] = localAddress(t)
		pairs = append(pairs, "="+port, "="+addresses[port])
	}
	for _, volume := range proxy.Volumes {
		parts := strings.Split(volume, ":")
		pairs = append(pairs, parts[1], source("compose", parts[0]))
	}
	var env []string
	for name, value := range proxy.Environment {
		env = append(env, name+"="+os.Expand(value, func(reference string) string {
			variable, _, required := strings.Cut(reference, ":?")
			if _, known := dotEnv[variable]; !required || !known {
				t.Errorf("${%s} has a default, or is not in the documented .env", reference)
			}
			return dotEnv[variable]
		}))
	}
	if postgres.Environment["POSTGRES_PASSWORD"] != proxy.Environment["PGPASSWORD"] {
		t.Error("the proxy has another password than Postgres")
	}
	local := strings.NewReplacer(pairs...)
	launch(t, harness.Command(t, mapAll(local, env), mapAll(local, proxy.Command)...))
	osb := harness.NewPlatform(t, "http://"+addresses[":8080"])
	works(t, b, osb, osb, harness.NewPlatform(t, "http://"+addresses[":8081"]))

	target := regexp.MustCompile(`"osbproxy(:\d+)"`).FindStringSubmatch(read(t, source("compose", "prometheus.yaml")))
	if target == nil {
		t.Fatal("Prometheus does not scrape the proxy")
	}
	harness.NewPlatform(t, "http://"+addresses[target[1]]).Do("GET", "/metrics", "", harness.Header("Authorization", "")).Want(200)

	if grace, err := time.ParseDuration(proxy.StopGracePeriod); err != nil || grace <= shutdownTimeout(t, proxy.Command) {
		t.Errorf("stop_grace_period %q cuts the shutdown short", proxy.StopGracePeriod)
	}
	for name, service := range file.Services {
		for _, published := range service.Ports {
			if !strings.HasPrefix(published, "127.0.0.1:") {
				t.Errorf("%s publishes %s beyond loopback", name, published)
			}
		}
		for _, volume := range service.Volumes {
			if path, _, _ := strings.Cut(volume, ":"); strings.HasPrefix(path, ".") {
				_, err := os.Stat(source("compose", path))
				harness.Must(t, err)
			}
		}
	}
}
