package testdb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

const pgBouncerConfig = `[databases]
* = host=%s port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
pool_mode = transaction
auth_type = md5
auth_file = %s
max_client_conn = 900
default_pool_size = 10
server_idle_timeout = 10
log_connections = 0
log_disconnections = 0
`

// startPgBouncer puts PgBouncer in front of every database of the server.
func (s *server) startPgBouncer(ctx context.Context) error {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			return errors.New("OSBPROXY_TEST_PGBOUNCER is set, but pgbouncer is not installed (apt install pgbouncer)")
		}
	}
	target, err := pgx.ParseConfig(s.admin)
	if err != nil {
		return err
	}
	dir, err := s.tempDir()
	if err != nil {
		return err
	}
	port, err := FreePort()
	if err != nil {
		return err
	}
	quote := func(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }
	users, config := filepath.Join(dir, "users"), filepath.Join(dir, "pgbouncer.ini")
	if err := errors.Join(
		os.WriteFile(users, []byte(quote(target.User)+" "+quote(target.Password)+"\n"), 0o600),
		os.WriteFile(config, fmt.Appendf(nil, pgBouncerConfig, target.Host, target.Port, port, users), 0o600),
	); err != nil {
		return err
	}
	// The shell ends PgBouncer when its input closes, so also when the tests crash.
	args := []string{"-c", `"$@" & read -r _; kill -9 $!; wait`, "sh", program, config}
	if os.Geteuid() == 0 {
		// PgBouncer refuses to be root. It reads its files before it changes user.
		args = append(args, "--user", "nobody")
	}
	var output bytes.Buffer
	cmd := exec.Command("/bin/sh", args...)
	cmd.Stderr = &output
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	stop := func() error { return errors.Join(input.Close(), cmd.Wait()) }

	s.front = (&url.URL{
		Scheme: "postgres", User: url.UserPassword(target.User, target.Password),
		Host: fmt.Sprintf("127.0.0.1:%d", port), Path: "/" + target.Database, RawQuery: "sslmode=disable",
	}).String()
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	for {
		if err = execute(s.front, "SELECT 1"); err == nil {
			s.stops = append(s.stops, stop)
			return nil
		}
		select {
		case <-ctx.Done():
			err = errors.Join(err, stop())
			return fmt.Errorf("PgBouncer did not start: %w\n%s", err, &output)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
