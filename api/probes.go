package api

import (
	"context"
	"net/http"
	"time"
)

// readyTimeout is below the time after which orchestrators give a probe up.
const readyTimeout = 2 * time.Second

func plain(contentType string, body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		send(w, http.StatusOK, body)
	}
}

func (a *adminAPI) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if err := a.Service.Ready(ctx); err != nil {
		a.Log.Warn("not ready", "error", err)
		send(w, http.StatusServiceUnavailable, []byte("the database cannot be used\n"))
		return
	}
	send(w, http.StatusOK, []byte("ok\n"))
}

func (a *adminAPI) metrics(guarded bool) http.HandlerFunc {
	serve := a.Metrics.Handler()
	return func(w http.ResponseWriter, r *http.Request) {
		if err := a.authorize(a.roleOf(bearerToken(r)), viewer); guarded && err != nil {
			res := a.problem(w, err, requestID(r))
			send(w, res.status, res.body)
			return
		}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout)) // fails only if the client has gone
		serve.ServeHTTP(w, r)
	}
}
