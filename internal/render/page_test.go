package render

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestTerminalCommandsShowAsText(t *testing.T) {
	const want = `Zoë "q" \x1b[2J\n\t\u009b\u202e\xff`
	if got := Text("Zoë \"q\" \x1b[2J\n\t\u009b\u202e\xff"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestJSONIsSafeToPrintAndReadsBackTheSame(t *testing.T) {
	const text = "<ë>\x1b\x7f\u009b\u202e\U000e0041"
	var out strings.Builder
	New(&out).JSON(text)
	if want := `"<ë>\u001b\u007f\u009b\u202e\udb40\udc41"` + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
	var back string
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != text {
		t.Errorf("read back %q, %v", back, err)
	}
}
