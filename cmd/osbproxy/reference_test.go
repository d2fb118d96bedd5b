package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

// The page gives each command a heading, and each flag a row under it or under a
// heading that names it too. A row's second cell is the flag's variable.
func TestReferenceHasEveryCommandFlagAndVariable(t *testing.T) {
	page, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	sections := regexp.MustCompile(`(?m)^#+ `).Split(string(page), -1)
	existing := map[string]bool{}
	for _, command := range newParser(t.Context()).Model.Leaves(true) {
		name, text := commandName(command), ""
		for _, section := range sections {
			heading, body, _ := strings.Cut(section, "\n")
			if strings.Contains(heading, "`"+name+"`") || heading == "Clients of the admin API" && hasFlag(command, "admin-url") {
				text += body
			}
		}
		if !strings.Contains(text, "osbproxy "+name) {
			t.Errorf("%s has no section with an example", name)
		}
		for _, flag := range command.Flags {
			existing["--"+flag.Name] = true
			row := regexp.MustCompile("(?m)^\\| [^|]*`--" + flag.Name + "[` ][^|]*\\|([^|]*)\\|").FindStringSubmatch(text)
			switch {
			case row == nil:
				t.Errorf("%s --%s has no row", name, flag.Name)
			case len(flag.Envs) == 0 && strings.Contains(row[1], "OSBPROXY"):
				t.Errorf("%s --%s has no variable, but its row gives one", name, flag.Name)
			case len(flag.Envs) > 0 && !strings.Contains(row[1], "`"+flag.Envs[0]+"`"):
				t.Errorf("the row of %s --%s lacks %s", name, flag.Name, flag.Envs[0])
			}
		}
	}
	for _, cell := range regexp.MustCompile("(?m)^\\| `-[^|]*").FindAllString(string(page), -1) {
		for _, flag := range regexp.MustCompile(`--[a-z-]+`).FindAllString(cell, -1) {
			if !existing[flag] {
				t.Errorf("%s has a row, but no command takes it", flag)
			}
		}
	}
}

func TestNoVariableTurnsARiskySwitchOn(t *testing.T) {
	for _, command := range newParser(t.Context()).Model.Leaves(true) {
		for _, flag := range command.Flags {
			if flag.IsBool() && len(flag.Envs) > 0 && flag.Name != "once" && flag.Name != "offline" {
				t.Errorf(`%s would set --%s of %s unseen: tag the flag env:"-"`, flag.Envs[0], flag.Name, commandName(command))
			}
		}
	}
}

func commandName(command *kong.Node) string {
	if command.Parent.Type == kong.CommandNode {
		return commandName(command.Parent) + " " + command.Name
	}
	return command.Name
}

func hasFlag(command *kong.Node, name string) bool {
	return slices.ContainsFunc(command.Flags, func(flag *kong.Flag) bool { return flag.Name == name })
}
