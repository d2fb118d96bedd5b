package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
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

// localAdmin finds the proxy that is running on a data directory, or else
// a demo that announced itself there. Its Token is "" if none is on disk.
func localAdmin(givenDir string) (at adminAddress, err error) {
	dir, err := findDataDir(givenDir)
	if err != nil {
		return at, usageError("there is no home directory in which to find a local proxy: give --admin-url and --admin-token")
	}
	// After a kill the address stays on disk, and anybody may take its port and be sent the token.
	if at.URL, err = dir.read(adminURLFile); err == nil && locked(dir.path("postgres.lock")) {
		if at.Token, err = dir.read(tokenFile); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		return at, err
	}
	if errors.Is(err, fs.ErrPermission) {
		return at, fmt.Errorf("%w: run this as the user who runs the proxy, or give --admin-url and --admin-token", err)
	}
	if text, err := dir.read(demoFile); err == nil && locked(dir.path(demoFile)) && json.Unmarshal([]byte(text), &at) == nil {
		return at, nil
	}
	return at, exitError{fmt.Errorf("no proxy or demo is running on %s: start one, or give --admin-url (such as http://127.0.0.1:8081) and --admin-token", dir), exitUnreachable}
}

// locked reports whether a living process holds a file's lock.
func locked(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close() //nolint:errcheck // it is only read
	return errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
