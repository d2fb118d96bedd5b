package adminclient

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"osbproxy/internal/adminapi"
)

const maxNamed = 10

// Find returns the one instance with this ID or else this name, at any broker
// unless one is given. What matches only in part is suggested, never chosen.
func (c *Client) Find(ctx context.Context, broker, ref string) (adminapi.Instance, error) {
	brokers, err := c.Brokers(ctx, broker)
	if err != nil {
		return adminapi.Instance{}, err
	}
	var exact, similar []adminapi.Instance
	for _, b := range brokers {
		switch in, err := c.Instance(ctx, b.Name, ref, false); {
		case err == nil:
			exact = append(exact, in)
		// A name may be text that no ID can be.
		case !hasStatus(err, http.StatusNotFound) && !hasStatus(err, http.StatusBadRequest):
			return in, err
		}
	}
	if exact == nil && ref != "" {
		if similar, err = c.Instances(ctx, adminapi.Query{Broker: broker, Search: ref}); err != nil {
			return adminapi.Instance{}, err
		}
		exact = keep(similar, func(in adminapi.Instance) bool { return in.Name == ref })
	}
	if existing := keep(exact, func(in adminapi.Instance) bool { return in.State != "gone" }); len(existing) > 0 {
		exact = existing
	}

	describe := func(in adminapi.Instance) string {
		if in.Name != "" {
			return fmt.Sprintf("%q (named %q, at broker %s)", in.ID, in.Name, in.Broker)
		}
		return fmt.Sprintf("%q (at broker %s)", in.ID, in.Broker)
	}
	switch {
	case len(exact) == 1:
		return exact[0], nil
	case len(exact) > 1:
		err = errorf(http.StatusMultipleChoices, "%q is ambiguous: it may be %s; give the ID, or --broker", ref, some(exact, describe))
	case len(similar) > 0:
		err = errorf(http.StatusNotFound, "no instance has the ID or name %q; did you mean %s?", ref, some(similar, describe))
	default:
		err = errorf(http.StatusNotFound, "no instance has the ID or name %q: `osbproxy instances` lists those that the proxy knows", ref)
	}
	return adminapi.Instance{}, err
}

// FindCredential returns the instance's one credential with this ID or else
// this name. With preferLive, a live one is chosen over its retired namesakes.
func (c *Client) FindCredential(ctx context.Context, in adminapi.Instance, ref string, preferLive bool) (adminapi.Credential, error) {
	all, err := c.CredentialsOf(ctx, in, adminapi.Query{})
	if err != nil {
		return adminapi.Credential{}, err
	}
	found := keep(all, func(c adminapi.Credential) bool { return c.ID == ref })
	if len(found) == 0 && ref != "" {
		found = keep(all, func(c adminapi.Credential) bool { return c.Name == ref })
	}
	if live := keep(found, func(c adminapi.Credential) bool { return c.State == "live" }); preferLive && len(live) > 0 {
		found = live
	}

	describe := func(c adminapi.Credential) string { return fmt.Sprintf("%q (named %q, %s)", c.ID, c.Name, c.State) }
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		err = errorf(http.StatusMultipleChoices, "%q is ambiguous: it may be %s; give the ID", ref, some(found, describe))
	case len(all) > 0:
		err = errorf(http.StatusNotFound, "instance %q has no credential %q; did you mean %s?", in.ID, ref, some(all, describe))
	default:
		err = errorf(http.StatusNotFound, "instance %q has no shared credentials", in.ID)
	}
	return adminapi.Credential{}, err
}

func keep[T any](items []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !wanted(item) })
}

func some[T any](items []T, describe func(T) string) string {
	var named []string
	for _, item := range items[:min(len(items), maxNamed)] {
		named = append(named, describe(item))
	}
	if more := len(items) - maxNamed; more > 0 {
		named = append(named, fmt.Sprintf("one of %d more", more))
	}
	return strings.Join(named, " or ")
}
