package api

import (
	"fmt"
	"net/http"

	"osbproxy/internal/config"
	"osbproxy/internal/osb"
)

// authenticate returns the caller's name. It tries every credential whatever
// it finds, so that its time tells nothing.
func authenticate(r *http.Request, platforms []config.Credentials) (string, error) {
	username, password, _ := r.BasicAuth()
	token := bearerToken(r)
	match := -1
	for i, p := range platforms {
		user, pass, bearer := equalSecrets(username, p.Username), equalSecrets(password, p.Password), equalSecrets(token, p.Token)
		if user && pass || bearer {
			match = i
		}
	}
	switch {
	case match < 0:
		return "", osb.Errorf(http.StatusUnauthorized, "The username, password or token is wrong or missing. Register the broker with credentials that the proxy lists for it.")
	case platforms[match].Token != "":
		return fmt.Sprintf("token %d", match+1), nil
	}
	return platforms[match].Username, nil
}
