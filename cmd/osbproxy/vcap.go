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
			for _, field := range []string{"uri", "url"} {
				url := osb.Text(binding.Credentials, field)
				if !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
					continue
				}
				if binding.Name == preferred || slices.Contains(binding.Tags, preferred) {
					return url, nil
				}
				found = append(found, url)
				break
			}
		}
	}
	if len(found) > 1 {
		return "", fmt.Errorf("VCAP_SERVICES has %d Postgres databases: name or tag the proxy's own %s", len(found), preferred)
	}
	return strings.Join(found, ""), nil
}
