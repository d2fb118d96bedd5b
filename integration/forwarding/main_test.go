// Package forwarding_test checks how the built proxy starts and stops, and what passes through it.
package forwarding_test

import (
	"fmt"
	"os"
	"testing"

	"osbproxy/integration/harness"
	"osbproxy/internal/testdb"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// start runs a proxy before a new reference broker.
func start(t *testing.T, opts harness.BrokerOptions, args ...string) (*harness.Broker, *harness.Proxy) {
	t.Helper()
	b := harness.NewBroker(t, opts)
	return b, harness.StartProxy(t, harness.ProxyOptions{Broker: b, Args: args})
}

func freeAddress(t *testing.T) string {
	t.Helper()
	port, err := testdb.FreePort()
	harness.Must(t, err)
	return fmt.Sprintf("127.0.0.1:%d", port)
}

// inBackground makes a call, and returns a function that waits for its answer.
func inBackground(call func() (harness.Answer, error)) func() (harness.Answer, error) {
	var (
		answer harness.Answer
		err    error
		done   = make(chan struct{})
	)
	go func() {
		defer close(done)
		answer, err = call()
	}()
	return func() (harness.Answer, error) {
		<-done
		return answer, err
	}
}
