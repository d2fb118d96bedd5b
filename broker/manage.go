package broker

import (
	"cmp"
	"context"
	"net/http"

	"github.com/google/uuid"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/osb"
	"osbproxy/internal/state"
	"osbproxy/store"
)

// Credentials returns a page of the whole fleet's shared credentials.
func (s *Service) Credentials(ctx context.Context, q adminapi.Query) (adminapi.List[adminapi.Credential], error) {
	return s.credentials(ctx, q, "", "")
}

// Credentials returns a page of an instance's shared credentials.
func (b *Broker) Credentials(ctx context.Context, instanceID string, q adminapi.Query) (adminapi.List[adminapi.Credential], error) {
	if _, err := b.known(ctx, instanceID); err != nil {
		return adminapi.List[adminapi.Credential]{}, err
	}
	q.Broker = b.Name()
	return b.svc.credentials(ctx, q, instanceID, "")
}

func (s *Service) credentials(ctx context.Context, q adminapi.Query, instanceID, id string) (adminapi.List[adminapi.Credential], error) {
	current := s.current.Load()
	return paged(q, func(p store.Page) ([]store.ListedCredential, error) {
		f, err := current.filter(q, credentialStates)
		if err != nil {
			return nil, err
		}
		f.InstanceID = instanceID
		return s.store.ListCredentials(ctx, f, id, p)
	}, func(c store.ListedCredential) (adminapi.Credential, uuid.UUID) {
		return adminapi.Credential{
			Broker: current.brokerName(c.Instance.Broker), InstanceID: c.Instance.ID, ID: c.ID, Name: c.Name, Scope: c.Scope,
			State: string(c.State), Bindings: c.Bindings, Imported: !c.Own, Pinned: c.Pinned, CreatedAt: state.TimeOf(c.Life),
		}, c.Life
	})
}

func noCredential() error {
	return osb.Errorf(http.StatusNotFound, "The instance has no shared credential of this ID.")
}

func (b *Broker) showCredential(ctx context.Context, instanceID, id string) (adminapi.Credential, error) {
	list, err := b.svc.credentials(ctx, adminapi.Query{Broker: b.Name()}, instanceID, id)
	if err != nil || len(list.Items) == 0 {
		return adminapi.Credential{}, cmp.Or(err, noCredential())
	}
	return list.Items[0], nil
}

// Bindings returns a page of an instance's bindings on shared credentials.
func (b *Broker) Bindings(ctx context.Context, instanceID string, q adminapi.Query) (adminapi.List[adminapi.Binding], error) {
	return paged(q, func(p store.Page) ([]state.Binding, error) {
		if _, err := b.known(ctx, instanceID); err != nil {
			return nil, err
		}
		if err := osb.CheckID("credential_id", q.CredentialID); err != nil {
			return nil, err
		}
		return b.svc.store.ListBindings(ctx, b.key(instanceID), q.CredentialID, p)
	}, func(b state.Binding) (adminapi.Binding, uuid.UUID) {
		return adminapi.Binding{ID: b.ID, CredentialID: b.CredentialID, CreatedAt: state.TimeOf(b.Life)}, b.Life
	})
}

// Retire stops a credential from taking new bindings, so that the next bind of its name makes a fresh one.
func (b *Broker) Retire(ctx context.Context, instanceID, id string) (adminapi.Credential, error) {
	return retry(ctx, func() (view adminapi.Credential, err error) {
		_, c, err := b.loadCredential(ctx, instanceID, id)
		switch {
		case err != nil:
		case c == nil:
			err = noCredential()
		case c.State == state.Live:
			err = b.retire(ctx, c)
		case c.State != state.Retired:
			err = osb.Errorf(http.StatusConflict, "The credential is %s; only a live one can be retired.", c.State)
		}
		if err != nil {
			return view, err
		}
		return b.showCredential(ctx, instanceID, id)
	})
}

// Revoke unbinds a credential now, and reports whether the upstream has
// confirmed that. If it hasn't, the background work goes on trying.
func (b *Broker) Revoke(ctx context.Context, instanceID, id string, force bool) (confirmed bool, err error) {
	found := false
	return retry(ctx, func() (bool, error) {
		in, c, err := b.loadCredential(ctx, instanceID, id)
		switch {
		case err != nil:
			return false, err
		case c == nil && found:
			return true, nil
		case c == nil:
			return false, noCredential()
		case c.Leased(in.Clock.Now()):
			return false, errWait
		}
		found = true
		wasOrphan := c.State == state.Orphaned
		if !wasOrphan {
			if err := b.disown(ctx, in, c, force); err != nil {
				return false, err
			}
		}
		status, err := b.unbindOrphan(ctx, in, c)
		if err != nil {
			return false, err
		}
		if _, c, err = b.loadCredential(ctx, instanceID, id); err != nil || c == nil {
			return true, err
		}
		// Only the operator can know that an upstream's 404 means "gone".
		if wasOrphan && force && status == http.StatusNotFound {
			return true, b.svc.store.DropOrphan(ctx, c)
		}
		return false, nil
	})
}

// disown takes a credential's bindings away for the operator.
func (b *Broker) disown(ctx context.Context, in *state.Instance, c *state.Credential, force bool) error {
	view, err := b.showCredential(ctx, in.ID, c.ID)
	if err != nil {
		return err
	}
	if view.Bindings > 0 && !force {
		return osb.Errorf(http.StatusConflict, "The credential has bindings (%d), whose apps would lose access. Unbind them first, or revoke with force=true.", view.Bindings)
	}
	release := store.Release{OnlyUnused: !force, Operations: state.Failed, End: osb.Progress(osb.Failed, "The proxy's operator has revoked the credential.").Body}
	switch now := in.Clock.Now(); c.State {
	case state.Revoking:
		release.Operations, release.End = state.Succeeded, osb.Progress(osb.Succeeded, "").Body
	case state.Creating:
		c.LateUntil = now.Add(state.LateWindow)
	default:
	}
	c.Enter(state.Orphaned, in.Clock.Now())
	return b.svc.store.ReleaseCredential(ctx, c, release)
}
