package samplebroker

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/xeipuuv/gojsonschema"

	"osbproxy/internal/jsonval"
)

type instance struct {
	planID     string
	parameters object
	bindings   map[string]binding
}

type binding struct{ parameters, credentials object }

func (c call) check(schema *gojsonschema.Schema) error {
	if c.serviceID != ServiceID {
		return errors.New("service_id must be " + ServiceID)
	}
	if c.planID != SmallPlanID && c.planID != LargePlanID {
		return fmt.Errorf("plan_id must be %s (small) or %s (large)", SmallPlanID, LargePlanID)
	}
	return validate(schema, c.parameters)
}

func (b *Broker) provision(c call) (int, object) {
	if err := c.check(b.createSchema); err != nil {
		return http.StatusBadRequest, problem(err.Error())
	}
	switch i := b.instances[c.instanceID]; {
	case i == nil:
		b.instances[c.instanceID] = &instance{planID: c.planID, parameters: maps.Clone(c.parameters), bindings: map[string]binding{}}
		return http.StatusCreated, object{}
	case i.planID == c.planID && jsonval.Equal(i.parameters, c.parameters):
		return http.StatusOK, object{}
	}
	return http.StatusConflict, problem("the instance exists with another plan or other parameters")
}

func (b *Broker) update(c call) (int, object) {
	i := b.instances[c.instanceID]
	if i == nil {
		return http.StatusNotFound, problem("no such instance")
	}
	c.planID = cmp.Or(c.planID, i.planID)
	if err := c.check(b.updateSchema); err != nil {
		return http.StatusBadRequest, problem(err.Error())
	}
	i.planID = c.planID
	maps.Copy(i.parameters, c.parameters)
	return http.StatusOK, object{}
}

func (b *Broker) getInstance(c call) (int, object) {
	i := b.instances[c.instanceID]
	if i == nil {
		return http.StatusNotFound, problem("no such instance")
	}
	return http.StatusOK, object{"service_id": ServiceID, "plan_id": i.planID, "parameters": i.parameters}
}

func (b *Broker) deprovision(c call) (int, object) {
	if b.instances[c.instanceID] == nil {
		return http.StatusGone, object{}
	}
	delete(b.instances, c.instanceID)
	return http.StatusOK, object{}
}

// poll has nothing in progress to tell of: what exists has succeeded.
func (b *Broker) poll(c call) (int, object) {
	if _, bound := b.binding(c); b.instances[c.instanceID] == nil || c.bindingID != "" && !bound {
		return http.StatusGone, object{}
	}
	return http.StatusOK, object{"state": "succeeded"}
}

func (b *Broker) binding(c call) (held binding, ok bool) {
	if i := b.instances[c.instanceID]; i != nil {
		held, ok = i.bindings[c.bindingID]
	}
	return held, ok
}

func (b *Broker) bind(c call) (int, object) {
	i := b.instances[c.instanceID]
	if i == nil {
		return http.StatusNotFound, problem("no such instance")
	}
	if err := c.check(b.bindSchema); err != nil {
		return http.StatusBadRequest, problem(err.Error())
	}
	switch held, ok := i.bindings[c.bindingID]; {
	case ok && jsonval.Equal(held.parameters, c.parameters):
		return http.StatusOK, object{"credentials": held.credentials}
	case ok:
		return http.StatusConflict, problem("the binding exists with other parameters")
	case len(i.bindings) >= CredentialQuota:
		return http.StatusBadRequest, problem(fmt.Sprintf("credential quota reached: an instance can have %d; unbind one first", CredentialQuota))
	}
	role, _ := c.parameters["role"].(string)
	credentials := object{
		"host":     "postgres.example.com",
		"username": cmp.Or(role, "writer") + "_" + strings.ToLower(rand.Text()[:6]),
		"password": rand.Text(),
	}
	i.bindings[c.bindingID] = binding{c.parameters, credentials}
	return http.StatusCreated, object{"credentials": credentials}
}

func (b *Broker) getBinding(c call) (int, object) {
	held, ok := b.binding(c)
	if !ok {
		return http.StatusNotFound, problem("no such binding")
	}
	return http.StatusOK, object{"credentials": held.credentials, "parameters": held.parameters}
}

func (b *Broker) unbind(c call) (int, object) {
	if _, ok := b.binding(c); !ok {
		return http.StatusGone, object{}
	}
	delete(b.instances[c.instanceID].bindings, c.bindingID)
	return http.StatusOK, object{}
}
