// Package integration tests the built binary on real Postgres, from outside.
package integration

import (
	"os"
	"testing"

	"osbproxy/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
