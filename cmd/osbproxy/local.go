package main

import (
	"encoding/json"
	"os"
	"syscall"
)

// demoFile, in the default data directory, holds a running demo's adminAddress.
// The demo keeps it locked, so one left by a killed demo is known to be stale.
const demoFile = "demo"

// adminAddress is where an admin API is, and the token that goes with it.
type adminAddress struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

// announceDemo lets commands without flags find the demo, until withdraw is
// called. It gives up quietly where it can't write or another demo came first:
// the demo prints its address in any case.
func announceDemo(at adminAddress) (withdraw func()) {
	dir, err := findDataDir("")
	if err == nil {
		err = os.MkdirAll(string(dir), 0o700)
	}
	var f *os.File
	if err == nil {
		f, err = os.OpenFile(dir.path(demoFile), os.O_WRONLY|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	}
	if err != nil {
		return func() {}
	}
	if syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil || f.Truncate(0) != nil || json.NewEncoder(f).Encode(at) != nil {
		_ = f.Close()
		return func() {}
	}
	return func() { _, _ = os.Remove(f.Name()), f.Close() }
}
