package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"osbproxy/store"
)

// stamp is set by the linker for a release: -X main.stamp=VERSION.
var stamp string

func version() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}

type versionCmd struct{}

func (versionCmd) Run() error {
	_, err := fmt.Printf("osbproxy %s (%s, %s/%s, database format %d)\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH, store.SchemaVersion())
	return err
}
