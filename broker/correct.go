package broker

import (
	"cmp"
	"context"
	"net/http"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/osb"
)

// Forget deletes all that we hold of an instance. Nothing is sent upstream.
func (b *Broker) Forget(ctx context.Context, id string) error {
	_, err := retry(ctx, func() (int, error) {
		in, err := b.known(ctx, id)
		if err != nil {
			return 0, err
		}
		if in.Call != nil && !in.Expired() {
			return 0, errWait
		}
		n, err := b.svc.store.ForgetInstance(ctx, in)
		if n > 0 {
			return n, osb.Errorf(http.StatusConflict, "The instance has shared credentials (%d), which nobody could revoke afterwards. Unbind or revoke them first.", n)
		}
		return 0, err
	})
	return err
}

// Resync makes every key of an instance uncertain, and gives up its pending operation.
func (b *Broker) Resync(ctx context.Context, id string) (adminapi.Instance, error) {
	return retry(ctx, func() (view adminapi.Instance, err error) {
		in, err := b.known(ctx, id)
		switch {
		case err != nil:
			return view, err
		case in.Expired():
			return view, cmp.Or(b.svc.store.SaveInstance(ctx, in, in.Expire()), errAgain)
		case in.Call != nil:
			// Its success would clear the doubt of keys sent before whatever the operator has noticed.
			return view, errWait
		}
		err = b.svc.store.SaveInstance(ctx, in, in.Resync())
		return b.svc.current.Load().showInstance(in, false), err
	})
}
