//go:build extra

package console

import (
	"bufio"
	"os"
	"strings"
	"testing"

	"osbproxy/integration/harness"
)

// The picture of this page is docs/console.png.
func TestTheDemosAddressAndTokenOpenItsStory(t *testing.T) {
	t.Parallel()
	demo := harness.Command(t, nil, "demo", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0")
	demo.Stderr = os.Stderr
	out, err := demo.StdoutPipe()
	if err == nil {
		err = demo.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = demo.Process.Signal(os.Interrupt) // Wait tells if it has ended badly
		if err := demo.Wait(); err != nil {
			t.Errorf("the demo ended with %v", err)
		}
	}()
	printed := map[string]string{}
	for lines := bufio.NewScanner(out); printed["Admin token"] == ""; {
		if !lines.Scan() {
			t.Fatal("the demo printed no token")
		}
		name, value, _ := strings.Cut(lines.Text(), ":")
		printed[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}

	b := newBrowser(t, strings.TrimSuffix(printed["Console"], "/console/"))
	b.emulate("light", 1280)
	b.open("/console/instances?q=orders-db")
	b.signIn(printed["Admin token"])
	b.press("tbody th a")
	b.want("#credentials", "reports")
	b.press(`a[href$="kind=update"]`)
	b.want("#timeline", "changed yes", "unchanged no")
	b.photograph("demo")
}
