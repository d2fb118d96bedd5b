//go:build extra

// Package console tests the console in Chromium. With OSBPROXY_SCREENSHOTS set
// to a folder, it leaves a picture of each page there.
package console

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"osbproxy/integration/harness"
	"osbproxy/internal/testdb"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// browser is a Chromium with one tab. The test fails if a page opens a dialog,
// breaks its own policy, puts a token in an address or asks another host for anything.
type browser struct {
	t    *testing.T
	ctx  context.Context
	base string
}

func newBrowser(t *testing.T, base string) *browser {
	t.Helper()
	opts := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testdb.Tool(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		// Chromium's sandbox refuses to run as root.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WindowSize(1280, 800))
	ctx, stopClock := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, opts...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var (
		mu     sync.Mutex
		faults []string
	)
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		stopClock()
		mu.Lock()
		defer mu.Unlock()
		for _, fault := range faults {
			t.Error(fault)
		}
	})
	err := chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *page.EventJavascriptDialogOpening:
			faults = append(faults, "a page opened a dialog: "+e.Message)
		case *log.EventEntryAdded:
			if e.Entry.Source == "security" {
				faults = append(faults, e.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			if url := e.Request.URL; !strings.HasPrefix(url, base+"/") || strings.Contains(url, "-token-") {
				faults = append(faults, "a page asked for "+url)
			}
		}
	})
	if err != nil {
		t.Fatalf("start Chromium: %v", err)
	}
	b := &browser{t, ctx, base}
	// A headless window never has the focus, and so would draw none.
	_, err = chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	b.check(err)
	return b
}

func (b *browser) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// load takes steps that end in a new page, and waits for it.
func (b *browser) load(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, steps...)
	b.check(err)
}

func (b *browser) open(path string) {
	b.t.Helper()
	b.load(chromedp.Navigate(b.base + path))
}

func eval[T any](b *browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	b.check(err)
	return value
}

// tabTo presses Tab until the focus, which must be visible, is on what a selector matches.
func (b *browser) tabTo(selector string) {
	b.t.Helper()
	for range 80 {
		if eval[bool](b, "document.activeElement.matches(`"+selector+"`)") {
			if eval[string](b, "getComputedStyle(document.activeElement).outlineStyle") == "none" {
				b.t.Errorf("the focus on %s cannot be seen", selector)
			}
			return
		}
		b.keys(kb.Tab)
	}
	b.t.Fatalf("Tab never reaches %s on:\n%s", selector, b.text("body"))
}

func (b *browser) keys(keys string) {
	b.t.Helper()
	b.check(chromedp.Do(b.ctx, chromedp.KeyEvent(keys)))
}

// press follows a link or sends a form by keyboard alone.
func (b *browser) press(selector string) {
	b.t.Helper()
	b.tabTo(selector)
	b.load(chromedp.KeyEvent(kb.Enter))
}

func (b *browser) signIn(token string) {
	b.t.Helper()
	b.tabTo("#token")
	b.keys(token)
	b.press("#token")
}

// text is what a reader sees in the elements that match, with single spaces.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return strings.Join(strings.Fields(eval[string](b, "[...document.querySelectorAll(`"+selector+"`)].map(e => e.innerText).join(' ')")), " ")
}

func (b *browser) want(selector string, parts ...string) {
	b.t.Helper()
	text := b.text(selector)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			b.t.Errorf("%s lacks %q: %s", selector, part, text)
		}
	}
}

func (b *browser) wantOnly(selector, want string) {
	b.t.Helper()
	if text := b.text(selector); text != want {
		b.t.Errorf("%s is %q, want %q", selector, text, want)
	}
}

func (b *browser) emulate(scheme string, width int64) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	b.check(err)
	b.check(chromedp.Do(b.ctx, chromedp.EmulateViewport(width, 800)))
}

func (b *browser) photograph(name string) {
	b.t.Helper()
	if dir := os.Getenv("OSBPROXY_SCREENSHOTS"); dir != "" {
		png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		b.check(err)
		b.check(os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600))
	}
}
