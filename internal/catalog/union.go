package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"osbproxy/internal/osb"
)

// entry is a service or plan in the union.
type entry struct {
	object osb.Object
	from   int
	plans  *entries
	grown  bool
}

// entries is a list of services, or of one service's plans, unique by ID.
type entries struct {
	list   []*entry
	byID   map[string]*entry
	byName map[string]*entry
}

func newEntries() *entries {
	return &entries{byID: map[string]*entry{}, byName: map[string]*entry{}}
}

// add returns the entry with the object's ID, and whether it is new.
func (es *entries) add(kind string, object osb.Object, from int) (*entry, bool, error) {
	id, name := object.Text("id"), object.Text("name")
	if e := es.byID[id]; e != nil {
		return e, false, nil
	}
	if other := es.byName[name]; other != nil && other.from != from {
		return nil, false, fmt.Errorf("%s %q has two IDs, %q and %q", kind, name, other.object.Text("id"), id)
	}
	e := &entry{object: object, from: from, plans: newEntries()}
	es.list, es.byID[id], es.byName[name] = append(es.list, e), e, e
	return e, true, nil
}

func (es *entries) bytes() []byte {
	items := make([][]byte, len(es.list))
	for i, e := range es.list {
		if e.grown {
			e.object = e.object.WithRaw("plans", e.plans.bytes())
		}
		items[i] = e.object.Bytes()
	}
	return append(append([]byte{'['}, bytes.Join(items, []byte{','})...), ']')
}

// Union merges catalogs, with plans gathered under a shared service ID. Where
// an ID stands twice the first describes it. It fails where one name has two
// IDs, since a platform would refuse the whole catalog or move its instances.
func Union(catalogs []*Catalog) ([]byte, error) {
	var first osb.Object
	services := newEntries()
	for from, c := range catalogs {
		root, err := osb.ReadObject(c.Raw)
		if err != nil {
			return nil, err
		}
		if from == 0 {
			first = root
		}
		for _, object := range objects(root.Raw("services")) {
			service, _, err := services.add("service", object, from)
			if err != nil {
				return nil, err
			}
			for _, plan := range objects(object.Raw("plans")) {
				_, added, err := service.plans.add("plan", plan, from)
				if err != nil {
					return nil, fmt.Errorf("in service %q, %w", cmp.Or(object.Text("name"), object.Text("id")), err)
				}
				service.grown = service.grown || added && from != service.from
			}
		}
	}
	return first.WithRaw("services", services.bytes()).Bytes(), nil
}

// objects returns the objects of a JSON array, and nothing for anything else.
func objects(raw []byte) []osb.Object {
	var items []json.RawMessage
	if json.Unmarshal(raw, &items) != nil {
		return nil
	}
	var found []osb.Object
	for _, item := range items {
		if object, err := osb.ReadObject(item); err == nil {
			found = append(found, object)
		}
	}
	return found
}
