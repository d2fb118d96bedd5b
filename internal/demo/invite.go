package demo

import (
	"regexp"
	"strings"

	"osbproxy/internal/render"
	"osbproxy/internal/samplebroker"
)

// Invite prints where the demo is, and commands to paste. Program is the path by which it was run.
func Invite(page *render.Page, stage Stage, program, adminURL, token string) {
	page.Line("")
	page.Line("The demo is running. Ctrl-C stops it and removes its data.")
	page.Line("")
	page.Table("  ", [][]string{
		{"Console:", adminURL + "/console/"},
		{"Admin token:", token},
		{"Broker URL:", stage.ProxyURL + " (username " + stage.Username + ", password " + stage.Password + ")"},
	})
	page.Line("")
	page.Line("Try these in another terminal, in this folder:")
	page.Line("")
	page.Line("  export OSBPROXY_ADMIN_URL=%s OSBPROXY_ADMIN_TOKEN=%s", quote(adminURL), token)
	for _, command := range []string{
		"status",
		"explain " + Orders,
		"instances --drift",
		"explain " + Billing + " --reveal",
		"preview " + Orders + " -p region=eu -p storage_gb=40",
		"credentials",
		"credentials retire " + Orders + " " + Alias,
	} {
		page.Line("  %s %s", quote(program), command)
	}
	page.Line(`  curl -sS -w '\n' -u %s:%s -H 'X-Broker-API-Version: 2.17' -X PUT %s -d '{"service_id":%q,"plan_id":%q,"parameters":{"alias":%q}}'`,
		stage.Username, stage.Password, quote(stage.ProxyURL+"/v2/service_instances/"+Orders+"/service_bindings/app-4"),
		samplebroker.ServiceID, samplebroker.SmallPlanID, Alias)
}

var plainWord = regexp.MustCompile(`^[\w./:+-]+$`)

// quote makes text one word of a shell command.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
