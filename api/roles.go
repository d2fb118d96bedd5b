package api

import (
	"net/http"

	"osbproxy/internal/osb"
)

// role is what a token may do. Each includes those before it.
type role int

const (
	nobody role = iota
	viewer
	admin
)

func (r role) String() string { return [...]string{nobody: "", viewer: "viewer", admin: "admin"}[r] }

const bearerChallenge = `Bearer realm="osbproxy"`

func (a *adminAPI) roleOf(token string) role {
	isAdmin, isViewer := equalSecrets(token, a.AdminToken), equalSecrets(token, a.ViewerToken)
	switch {
	case isAdmin:
		return admin
	case isViewer:
		return viewer
	}
	return nobody
}

func (a *adminAPI) authorize(has, needs role) error {
	switch {
	case has == nobody && a.AdminToken == "" && a.ViewerToken == "":
		return osb.Errorf(http.StatusUnauthorized, "The admin API has no token, so it refuses everyone. Start the proxy with --admin-token.")
	case has == nobody:
		return osb.Errorf(http.StatusUnauthorized, "The token is wrong or missing. Send `Authorization: Bearer TOKEN`.")
	case has < needs:
		return osb.Errorf(http.StatusForbidden, "A viewer changes nothing and sees no values. Use the admin token.")
	}
	return nil
}
