package testdb

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/postgres"
)

// image is the version that `make test-postgres` promises, since Docker comes
// before the programs on PATH.
const image = "postgres:18-alpine"

// dockerHosts gives DOCKER_HOST, else those of Docker's usual sockets that exist.
func dockerHosts() []string {
	if host := os.Getenv("DOCKER_HOST"); host != "" {
		return []string{host}
	}
	var hosts []string
	for _, path := range []string{
		"/var/run/docker.sock",
		filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), "docker.sock"),
		filepath.Join(os.Getenv("HOME"), ".docker/run/docker.sock"),
		filepath.Join(os.Getenv("HOME"), ".docker/desktop/docker.sock"),
	} {
		if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeSocket != 0 {
			hosts = append(hosts, "unix://"+path)
		}
	}
	return hosts
}

// dockerAnswers pings for itself because testcontainers is slow to give up, and
// panics when it finds no Docker.
func dockerAnswers(ctx context.Context, hosts []string) bool {
	for _, host := range hosts {
		network, address, _ := strings.Cut(host, "://")
		client := http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{
			DisableKeepAlives: true,
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, network, address)
			},
		}}
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://docker/_ping", nil)
		if err != nil {
			continue
		}
		if resp, err := client.Do(req); err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK {
			return true
		}
	}
	return false
}

func (s *server) startContainer(ctx context.Context) error {
	container, err := postgres.Run(ctx, image, postgres.BasicWaitStrategies(),
		testcontainers.WithCmdArgs("-c", "max_connections=500"))
	if container != nil {
		s.stops = append(s.stops, func() error { return container.Terminate(context.Background()) })
	}
	if err == nil {
		s.admin, err = container.ConnectionString(ctx, "sslmode=disable")
	}
	if err != nil {
		return fmt.Errorf("start %s in Docker (set OSBPROXY_TEST_DATABASE_URL to use another server): %w", image, err)
	}
	return nil
}
