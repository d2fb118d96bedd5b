package broker

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/google/uuid"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/osb"
	"osbproxy/store"
)

var (
	instanceStates   = []string{"provisioning", "ready", "updating", "deprovisioning", "unknown", "gone"}
	credentialStates = []string{"creating", "live", "retired", "revoking", "orphaned"}
	operationKinds   = []string{"provision", "update", "deprovision", "bind", "unbind"}
)

// InstanceStates lists what an instance's state can be.
func InstanceStates() []string { return slices.Clone(instanceStates) }

// CredentialStates lists what a credential's state can be.
func CredentialStates() []string { return slices.Clone(credentialStates) }

func checkOneOf(name, value string, allowed []string) error {
	if value != "" && !slices.Contains(allowed, value) {
		return osb.BadRequest("%s must be one of %s.", name, strings.Join(allowed, ", "))
	}
	return nil
}

func badCursor() error {
	return osb.BadRequest("cursor is not one that this API gave out. Use the `next` of the previous page, or leave it out.")
}

// cursorAt carries a checksum, since any 16 bytes would pass for a position and give a wrong page.
func cursorAt(position uuid.UUID) string {
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(position[:], crc32.ChecksumIEEE(position[:])))
}

// paged reads one row more than is wanted, to know whether there is a next page.
func paged[Row, Item any](q adminapi.Query, read func(store.Page) ([]Row, error), show func(Row) (Item, uuid.UUID)) (adminapi.List[Item], error) {
	list := adminapi.List[Item]{Items: []Item{}}
	page := store.Page{Limit: cmp.Or(q.Limit, adminapi.DefaultLimit) + 1}
	if q.Cursor != "" {
		raw, err := base64.RawURLEncoding.DecodeString(q.Cursor)
		if copy(page.Before[:], raw); err != nil || cursorAt(page.Before) != q.Cursor {
			return list, badCursor()
		}
	}
	rows, err := read(page)
	for i, row := range rows[:min(len(rows), page.Limit-1)] {
		item, position := show(row)
		list.Items = append(list.Items, item)
		if i == page.Limit-2 && len(rows) == page.Limit {
			list.Next = cursorAt(position)
		}
	}
	return list, err
}

// filter turns the names in a query into the database's numbers.
func (c *setup) filter(q adminapi.Query, states []string) (store.Filter, error) {
	f := store.Filter{State: q.State, Drift: q.Drift, Search: q.Search}
	for _, err := range []error{checkOneOf("state", q.State, states), osb.CheckID("plan", q.Plan), osb.CheckID("search text q", q.Search+" ")} {
		if err != nil {
			return f, err
		}
	}
	for _, b := range c.names {
		if q.Broker != "" && b.Name != q.Broker {
			continue
		}
		if q.Broker != "" {
			f.Brokers = append(f.Brokers, b.ID)
		}
		for _, u := range b.Upstreams {
			if u.Name == q.Upstream {
				f.Upstreams = append(f.Upstreams, u.ID)
			}
		}
	}
	switch {
	case q.Broker != "" && f.Brokers == nil:
		return f, osb.BadRequest("broker %.100q is unknown. GET /api/v1/brokers lists the brokers.", q.Broker)
	case q.Upstream != "" && f.Upstreams == nil:
		return f, osb.BadRequest("upstream %.100q is unknown. GET /api/v1/brokers lists the upstreams.", q.Upstream)
	case q.Plan != "":
		f.Plans = c.planIDs(q.Plan)
	}
	return f, nil
}

// planIDs returns the plans that have this name, or else takes it for an ID.
func (c *setup) planIDs(nameOrID string) []string {
	var ids []string
	for _, b := range c.brokers {
		for _, be := range b.backends {
			for _, plan := range be.plans() {
				if (plan.Name == nameOrID || plan.ID == nameOrID) && !slices.Contains(ids, plan.ID) {
					ids = append(ids, storable(plan.ID))
				}
			}
		}
	}
	if ids == nil {
		return []string{nameOrID}
	}
	return ids
}

func (c *setup) brokerName(id int32) string {
	for _, b := range c.names {
		if b.ID == id {
			return b.Name
		}
	}
	return ""
}
