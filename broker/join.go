package broker

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"strings"

	"osbproxy/internal/osb"
	"osbproxy/internal/state"
)

// look reads the view again if it was read for other keys than the wish has.
func (d *binder) look(ctx context.Context) error {
	if bytes.Equal(d.query.Slot, d.wish.slot) && d.query.CredentialID == d.wish.id {
		return nil
	}
	d.query.Slot, d.query.CredentialID = d.wish.slot, d.wish.id
	view, err := d.svc.store.LoadBindView(ctx, d.query)
	if err != nil {
		return err
	}
	if view.Binding != nil || view.Instance.Version != d.view.Instance.Version {
		return errAgain
	}
	d.view = view
	return nil
}

// holders returns the credentials in a slot that take new bindings, or are about to.
func (d *binder) holders(slot []byte) []*state.Credential {
	var found []*state.Credential
	for _, c := range d.view.Credentials {
		if bytes.Equal(c.Slot, slot) && (c.State == state.Live || c.State == state.Creating) {
			found = append(found, c)
		}
	}
	return found
}

// pick returns the credential to join, or nil if one is to be made.
func (d *binder) pick() (*state.Credential, error) {
	w, policy := d.wish, d.terms.Policy.Aliases
	if w.id != "" {
		c := d.view.Credential(w.id)
		switch {
		case c == nil, c.Name == "", c.Scope != w.scope, w.name != "" && c.Name != w.name:
			return nil, osb.BadRequest("%s is unknown, or belongs to another name, space or instance. Use the metadata.keyID of a binding of this instance, or leave it out.", policy.IDKey)
		case c.State != state.Live && c.State != state.Creating:
			return nil, osb.BadRequest("The credential that %s names is %s, and takes no new bindings. Leave %[1]s out to get the current one.", policy.IDKey, c.State)
		}
		return c, nil
	}
	holders := d.holders(w.slot)
	switch {
	case len(holders) == 1:
		return holders[0], nil
	case len(holders) > 1:
		ids := make([]string, len(holders))
		for i, c := range holders {
			ids[i] = c.ID
		}
		return nil, osb.BadRequest("%d credentials have this %s: %s. Pick one with %s.", len(ids), policy.NameKey, strings.Join(ids, ", "), policy.IDKey)
	case policy.RejectMissing && w.name != "" && !w.rotating:
		return nil, osb.BadRequest("No credential of this instance has this %s, and the proxy is set to make none. Check the name, or ask its operator to add it.", policy.NameKey)
	}
	return nil, nil
}

// join adds the binding to a credential without calling the upstream.
func (d *binder) join(ctx context.Context, c *state.Credential) (*osb.Answer, error) {
	clock := d.view.Instance.Clock
	if err := d.awaitCreation(ctx, c, clock); err != nil {
		return nil, err
	}
	if c.State == state.Live && c.Expired(clock.Now()) {
		return nil, cmp.Or(d.retire(ctx, c), errAgain)
	}
	_, warnings, err := d.validated(ctx, false)
	if err != nil {
		return nil, err
	}
	if !d.wish.accepts(c) {
		return nil, d.refuse(ctx, osb.BadRequest("The parameters differ from those that the shared credential was made with. Leave them out to share it as it is, or use another %s.", d.terms.Policy.Aliases.NameKey))
	}

	answer := osb.Verbatim(http.StatusCreated, c.Answer)
	d.entry.State, d.entry.CredentialID = state.Succeeded, c.ID
	if c.State == state.Creating {
		if answer, err = stillAccepted(c, d.req); err != nil {
			return nil, err
		}
		d.entry.State = state.Pending
	}
	// The secret leaves only once the binding that keeps it alive is committed.
	if err := d.svc.store.JoinCredential(context.WithoutCancel(ctx), c, d.binding(), d.entry, clock); err != nil {
		return nil, err
	}
	d.count(d.entry)
	answer.Warnings = warnings
	return answer, nil
}

func (d *binder) binding() *state.Binding {
	in := d.view.Instance
	return &state.Binding{Instance: in.Key, ID: d.req.BindingID, Life: d.entry.ID, Digest: bindDigest(in, d.req)}
}

func stillAccepted(c *state.Credential, req *osb.Request) (*osb.Answer, error) {
	if !req.AcceptsIncomplete() {
		return nil, osb.AsyncRequired()
	}
	return osb.Replay(http.StatusAccepted, c.Async.Answer), nil
}
