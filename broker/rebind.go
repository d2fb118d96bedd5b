package broker

import (
	"bytes"
	"context"
	"net/http"

	"osbproxy/internal/osb"
	"osbproxy/internal/params"
	"osbproxy/internal/state"
)

// repeat answers a bind for a binding that we hold.
func (d *binder) repeat(ctx context.Context, c *state.Credential) (*osb.Answer, error) {
	in, held := d.view.Instance, d.view.Binding
	same := bytes.Equal(held.Digest, bindDigest(in, d.req))
	if held.Digest == nil {
		// We never saw the request that made a named binding, only what it was made with.
		asked := wish{parameters: d.req.Parameters()}
		same = len(c.Parameters) == 0 || asked.accepts(c)
		if be := d.backendByID(in.Upstream); !same && be != nil {
			asked.parameters = params.Convert(asked.parameters, be.knownTerms(c.ServiceID, c.PlanID).Bind)
			same = asked.accepts(c)
		}
	}
	if !same {
		return nil, osb.Errorf(http.StatusConflict, "A binding of this ID exists with other attributes. Unbind it first, or bind under another ID.")
	}
	if err := d.awaitCreation(ctx, c, in.Clock); err != nil {
		return nil, err
	}
	switch c.State {
	case state.Revoking:
		return nil, osb.Busy("This binding is being unbound. Repeat the unbind until it succeeds, then bind again.")
	case state.Creating:
		// Some platforms repeat the bind rather than poll.
		accepted, refusal := stillAccepted(c, d.req)
		progress, err := d.advance(ctx, in, c)
		if err != nil || !ended(progress.State(false)) {
			return accepted, refusal
		}
		if progress.State(false) == osb.Failed {
			return nil, osb.BadRequest("The binding could not be made. %s", progress.Object.Text("description"))
		}
		return nil, errAgain
	}
	return d.secret(ctx, in, c)
}
