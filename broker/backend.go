package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"osbproxy/internal/config"
	"osbproxy/internal/osb"
	"osbproxy/internal/state"
	"osbproxy/internal/upstream"
)

const (
	// leaseMargin is how much longer than its call a lease lasts.
	leaseMargin = 5 * time.Second
	// ownCallTimeout bounds the reads that we make unasked, or on the way to a platform's call.
	ownCallTimeout = 10 * time.Second
)

// backend is an upstream under one configuration.
type backend struct {
	broker *Broker
	id     int32
	cfg    *config.Upstream
	client *upstream.Client
	health *health
	shelf  *shelf
	// turns has an element for each background job that is calling the upstream.
	turns chan struct{}
	// since is when the upstream was last paused or resumed.
	since time.Time
}

// reply is how a call ended: with an answer to pass on, or else a refusal of ours.
type reply struct {
	answer *osb.Answer
	err    error
	// status is the upstream's, or 0.
	status int
	// fault is 0 if the upstream gave an answer that could be read.
	fault upstream.Fault
}

// outcome says what the reply proves about the upstream.
func (r reply) outcome(deleting bool) state.Outcome {
	o := state.Outcome{Status: r.status}
	switch r.fault {
	case upstream.Unreachable:
		o.Result = state.NoEffect
	case upstream.TimedOut, upstream.Dropped:
		o.Result = state.NoAnswer
	case upstream.Unreadable:
		o.Result = state.InDoubt
		if r.status == http.StatusAccepted {
			// The broker is at work on an operation that we can't follow.
			o.Result = state.NoAnswer
		}
	default:
		o.Result = state.ResultOf(r.status, deleting)
	}
	if r.err != nil {
		o.Reason = r.err.Error()
	} else {
		o.Body = r.answer.Object
	}
	return o
}

// state returns what the reply to a poll says of its operation, or "".
func (r reply) state(deleting bool) string {
	if r.err != nil {
		return ""
	}
	return r.answer.State(deleting)
}

// disowned reports whether the reply to a poll says that the upstream knows no such operation.
func (r reply) disowned() bool {
	return r.status == http.StatusBadRequest || r.status == http.StatusNotFound || r.status == http.StatusGone
}

func (r reply) retryAfter() time.Duration {
	if r.err != nil {
		return 0
	}
	return r.answer.RetryAfter()
}

func (b *Broker) backendByID(id int32) *backend {
	for _, be := range b.backends {
		if be.id == id {
			return be
		}
	}
	return nil
}

func (be *backend) lease() time.Duration { return be.cfg.Timeout + leaseMargin }

// call makes a call of the OSB API, whose successful answers are JSON objects.
func (be *backend) call(ctx context.Context, req *osb.Request) reply {
	if be.cfg.Paused {
		return reply{err: be.pausedError(), fault: upstream.Unreachable}
	}
	return be.exchange(ctx, req, true)
}

// callLeased makes a call that nothing but the end of its lease cuts short:
// least of all a platform that hangs up, since we must learn the outcome.
func (be *backend) callLeased(ctx context.Context, req *osb.Request, left time.Duration) reply {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), left-time.Second)
	defer cancel()
	return be.call(ctx, req)
}

// ask makes a read of our own.
func (be *backend) ask(ctx context.Context, req *osb.Request) reply {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ownCallTimeout)
	defer cancel()
	return be.call(ctx, req)
}

// exchange makes a call, notes what it shows of the upstream's health, and
// turns each way of failing into our answer.
func (be *backend) exchange(ctx context.Context, req *osb.Request, wantObject bool) reply {
	began := time.Now()
	answer, err := be.client.Do(ctx, req)
	be.broker.svc.metrics.UpstreamCall(be.broker.Name(), be.cfg.Name, time.Since(began))
	if failure, ok := errors.AsType[*upstream.Error](err); ok {
		if errors.Is(ctx.Err(), context.Canceled) {
			return reply{err: osb.Cancelled(), fault: failure.Fault}
		}
		return be.failed(req, failure, 0)
	}

	status := answer.Status
	if status == http.StatusUnauthorized {
		// Passed on, it would tell the platform that its own password is wrong.
		be.noteTrouble(reasonUnauthorized, "refuses the proxy's credentials", "status 401")
		return reply{status: status, err: osb.Errorf(http.StatusBadGateway,
			"Upstream %q refused the proxy's credentials. The proxy's operator must correct them.", be.cfg.Name)}
	}
	if wantObject && !readObject(answer, req) {
		return be.failed(req, &upstream.Error{Fault: upstream.Unreadable, Detail: "the answer is not a JSON object"}, status)
	}
	if status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout {
		be.noteTrouble(reasonUnavailable, fmt.Sprintf("answers with status %d", status), "")
	} else if req.Path != osb.CatalogPath {
		be.noteWorking()
	}
	return reply{answer: answer, status: status}
}

// readObject parses an answer's body, and reports whether the answer can be used.
func readObject(answer *osb.Answer, req *osb.Request) bool {
	if req.Path == osb.CatalogPath {
		return true
	}
	var err error
	if answer.Object, err = osb.ReadObject(answer.Body); err == nil {
		return true
	}
	success := answer.Status >= http.StatusOK && answer.Status <= http.StatusAccepted
	// Service Catalog can't take a 410 without a JSON body.
	if answer.Status == http.StatusGone || success && req.Method != http.MethodGet && len(bytes.TrimSpace(answer.Body)) == 0 {
		answer.Body = answer.Object.Bytes()
		answer.Header.Set("Content-Type", "application/json")
		return true
	}
	return !success
}

func (be *backend) failed(req *osb.Request, failure *upstream.Error, status int) reply {
	r := reply{fault: failure.Fault, status: status}
	advice := "It may carry the request out all the same; try again."
	if req.Method == http.MethodGet {
		advice = "Try again; if this lasts, tell the proxy's operator."
	}
	switch name := be.cfg.Name; failure.Fault {
	case upstream.Unreachable:
		since := be.noteTrouble(reasonUnreachable, "cannot be reached", failure.Detail)
		r.err = osb.Unavailable("Waiting for upstream %q, which has been unreachable since %s. Nothing was sent to it; try again later.", name, stamp(since))
	case upstream.TimedOut:
		be.noteTrouble(reasonTimeout, "does not answer in time", failure.Detail)
		r.err = osb.Errorf(http.StatusGatewayTimeout, "Upstream %q did not answer in time. %s", name, advice)
	default:
		be.noteTrouble(reasonUnreadable, "gave an unreadable answer: "+failure.Detail, "")
		r.err = osb.Errorf(http.StatusBadGateway, "The answer of upstream %q cannot be read: %s. %s", name, failure.Detail, advice)
	}
	return r
}

func (be *backend) pausedError() error {
	return osb.Unavailable("Waiting for upstream %q, which its operator has paused since %s. Try again later.", be.cfg.Name, stamp(be.since))
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
