package api

import (
	"context"
	"net/http"
)

func (a *adminAPI) listBrokers(c *adminCall) (result, error) { return ok(a.Service.Brokers(c.query)) }

func getBroker(c *adminCall) (result, error) { return ok(c.broker.Status(), nil) }

func getReport(c *adminCall) (result, error) { return ok(c.broker.Report(c.ctx())) }

func postRoute(c *adminCall) (result, error) {
	req, err := c.request()
	if err != nil {
		return result{}, err
	}
	return ok(c.broker.Route(c.ctx(), req))
}

func (a *adminAPI) listInstances(c *adminCall) (result, error) {
	return ok(a.Service.Instances(c.ctx(), c.query))
}

func (a *adminAPI) listCredentials(c *adminCall) (result, error) {
	return ok(a.Service.Credentials(c.ctx(), c.query))
}

func getInstance(c *adminCall) (result, error) {
	return ok(c.broker.Instance(c.ctx(), c.instance, c.query.Reveal))
}

func importInstance(c *adminCall) (result, error) {
	req, err := c.request()
	if err != nil {
		return result{}, err
	}
	return stored(c.broker.Import(c.ctx(), req))
}

func forgetInstance(c *adminCall) (result, error) {
	return result{status: http.StatusNoContent}, c.broker.Forget(c.ctx(), c.instance)
}

func listOperations(c *adminCall) (result, error) {
	return ok(c.broker.Operations(c.ctx(), c.instance, c.query))
}

func postPreview(c *adminCall) (result, error) {
	req, err := c.request()
	if err != nil {
		return result{}, err
	}
	return ok(c.broker.Preview(c.ctx(), req, c.query.Reveal))
}

func postResync(c *adminCall) (result, error) { return ok(c.broker.Resync(c.ctx(), c.instance)) }

func listInstanceCredentials(c *adminCall) (result, error) {
	return ok(c.broker.Credentials(c.ctx(), c.instance, c.query))
}

func listBindings(c *adminCall) (result, error) {
	return ok(c.broker.Bindings(c.ctx(), c.instance, c.query))
}

func nameCredential(c *adminCall) (result, error) {
	req, err := c.request()
	if err != nil {
		return result{}, err
	}
	return stored(c.broker.NameBinding(c.ctx(), req))
}

func retireCredential(c *adminCall) (result, error) {
	return ok(c.broker.Retire(c.ctx(), c.instance, c.credential))
}

func revokeCredential(c *adminCall) (result, error) {
	confirmed, err := c.broker.Revoke(c.ctx(), c.instance, c.credential, c.force)
	if confirmed {
		return result{status: http.StatusNoContent}, err
	}
	return result{status: http.StatusAccepted}, err
}

func (a *adminAPI) getConfig(*adminCall) (result, error) { return ok(a.Service.Config(), nil) }

func (a *adminAPI) postReload(c *adminCall) (result, error) {
	err := a.Service.Reload(context.WithoutCancel(c.ctx()))
	return ok(a.Service.Config(), err)
}
