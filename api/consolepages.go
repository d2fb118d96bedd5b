package api

import (
	"cmp"
	"net/http"
	"slices"

	"osbproxy/broker"
	"osbproxy/internal/adminapi"
	"osbproxy/internal/osb"
)

const (
	rowsPerPage       = 50
	operationsPerPage = 20
	// An instance's page shows this many credentials, and of each as many bindings.
	sharesShown = 10
)

// listing is a page of a list.
type listing[T any] struct {
	Items []T
	Pager pager
}

func listingOf[T any](c *adminCall, list adminapi.List[T]) listing[T] {
	return listing[T]{list.Items, pagerOf(c, list)}
}

// limited is the call's query, with a page size that suits a screen.
func (c *adminCall) limited(limit int) adminapi.Query {
	q := c.query
	q.Limit = cmp.Or(q.Limit, limit)
	return q
}

func (k *console) brokersPage(c *adminCall) (page, error) {
	list, err := k.Service.Brokers(c.limited(rowsPerPage))
	return page{template: "brokers", Title: "Brokers", Section: "brokers", Data: struct {
		listing[adminapi.Broker]
		Config adminapi.Config
	}{listingOf(c, list), k.Service.Config()}}, err
}

func brokerPage(c *adminCall) (page, error) {
	return page{template: "broker", Title: c.broker.Name(), Section: "brokers", Data: c.broker.Status()}, nil
}

// filters is the search form above a list of the fleet.
type filters struct {
	adminapi.Query
	Brokers, Upstreams, States []string
	DriftOnly, Active          bool
}

func (k *console) filtersOf(q adminapi.Query, states []string) filters {
	f := filters{Query: q, States: states, DriftOnly: q.Drift != nil && *q.Drift}
	f.Active = q.Search+q.Broker+q.Upstream+q.Plan+q.State != "" || q.Drift != nil
	for _, b := range k.Service.Config().Brokers {
		f.Brokers = append(f.Brokers, b.Name)
		for _, u := range b.Upstreams {
			f.Upstreams = append(f.Upstreams, u.Name)
		}
	}
	slices.Sort(f.Upstreams)
	f.Upstreams = slices.Compact(f.Upstreams)
	return f
}

type fleet[T any] struct {
	listing[T]
	Filters filters
}

func (k *console) instancesPage(c *adminCall) (page, error) {
	list, err := k.Service.Instances(c.ctx(), c.limited(rowsPerPage))
	data := fleet[adminapi.Instance]{listingOf(c, list), k.filtersOf(c.query, broker.InstanceStates())}
	return page{template: "instances", Title: "Instances", Section: "instances", Data: data}, err
}

func (k *console) credentialsPage(c *adminCall) (page, error) {
	list, err := k.Service.Credentials(c.ctx(), c.limited(rowsPerPage))
	data := fleet[adminapi.Credential]{listingOf(c, list), k.filtersOf(c.query, broker.CredentialStates())}
	return page{template: "credentials", Title: "Credentials", Section: "credentials", Data: data}, err
}

// share is a credential with some of its bindings.
type share struct {
	adminapi.Credential
	listing[adminapi.Binding]
}

type instanceData struct {
	adminapi.Instance
	Timeline listing[entry]
	Shares   []share
	// MoreShares says that the instance has credentials beyond Shares.
	MoreShares bool
	Revealed   bool
	// Self is the page's own address, and Kind its filter on the timeline.
	Self, Kind string
}

func instancePage(c *adminCall) (page, error) {
	in, err := c.broker.Instance(c.ctx(), c.instance, c.query.Reveal)
	if err != nil {
		return page{}, err
	}
	operations, err := c.broker.Operations(c.ctx(), c.instance, c.limited(operationsPerPage))
	if err != nil {
		return page{}, err
	}
	credentials, err := c.broker.Credentials(c.ctx(), c.instance, adminapi.Query{Limit: sharesShown})
	if err != nil {
		return page{}, err
	}
	data := instanceData{
		Instance: in, Timeline: listing[entry]{Pager: pagerOf(c, operations)}, MoreShares: credentials.Next != "",
		Revealed: c.query.Reveal, Self: c.r.URL.RequestURI(), Kind: c.query.Kind,
	}
	for _, op := range operations.Items {
		data.Timeline.Items = append(data.Timeline.Items, entryOf(op))
	}
	for _, credential := range credentials.Items {
		bindings, err := c.broker.Bindings(c.ctx(), c.instance, adminapi.Query{CredentialID: credential.ID, Limit: sharesShown})
		if err != nil {
			return page{}, err
		}
		data.Shares = append(data.Shares, share{credential, listing[adminapi.Binding]{Items: bindings.Items}})
	}
	return page{template: "instance", Title: cmp.Or(in.Name, in.ID), Section: "instances", Data: data}, nil
}

func credentialPage(c *adminCall) (page, error) {
	found, err := c.broker.Credentials(c.ctx(), c.instance, adminapi.Query{Search: c.credential, Limit: adminapi.MaxLimit})
	if err != nil {
		return page{}, err
	}
	at := slices.IndexFunc(found.Items, func(item adminapi.Credential) bool { return item.ID == c.credential })
	if at < 0 {
		return page{}, osb.Errorf(http.StatusNotFound, "The instance has no shared credential of this ID. It may have been revoked.")
	}
	q := c.limited(rowsPerPage)
	q.CredentialID = c.credential
	bindings, err := c.broker.Bindings(c.ctx(), c.instance, q)
	data := share{found.Items[at], listingOf(c, bindings)}
	return page{template: "credential", Title: cmp.Or(data.Name, data.ID), Section: "credentials", Data: data}, err
}
