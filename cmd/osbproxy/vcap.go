package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"osbproxy/internal/osb"
)

// boundDatabase returns the Postgres that Cloud Foundry has bound to the app, or "".
// Of several it takes the one that is named or tagged osbproxy-db.
func boundDatabase(vcapServices string) (string, error) {
	if strings.TrimSpace(vcapServices) == "" {
		return "", nil
	}
	var services map[string][]struct {
		Name        string
		Tags        []string
		Credentials any
	}
	if json.Unmarshal([]byte(vcapServices), &services) != nil {
		return "", errors.New("VCAP_SERVICES cannot be read: give --database-url")
	}
	const preferred = "osbproxy-db"
	var found []string
	for _, bindings := range services {
		for _, binding := range bindings {
			url := postgresURL(binding.Credentials)
			marked := binding.Name == preferred || slices.Contains(binding.Tags, preferred)
			switch {
			case marked && url == "":
				return "", fmt.Errorf("%s in VCAP_SERVICES has no Postgres URL under uri or url: give --database-url", preferred)
			case marked:
				return url, nil
			case url != "":
				found = append(found, url)
			}
		}
	}
	if len(found) > 1 {
		return "", fmt.Errorf("VCAP_SERVICES has %d Postgres databases: name or tag the proxy's own %s", len(found), preferred)
	}
	return strings.Join(found, ""), nil
}

func postgresURL(credentials any) string {
	for _, field := range []string{"uri", "url"} {
		if url := osb.Text(credentials, field); strings.HasPrefix(url, "postgres://") || strings.HasPrefix(url, "postgresql://") {
			return url
		}
	}
	return ""
}
