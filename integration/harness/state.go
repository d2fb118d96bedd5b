package harness

import (
	"crypto/rand"
	"maps"
)

// Instance is what the broker holds for a service instance.
type Instance struct {
	ServiceID, PlanID string
	Parameters        map[string]any
}

// Binding is a credential that the broker made. It is Live until it is unbound
// or its instance is deprovisioned.
type Binding struct {
	Instance, ID, Secret string
	Parameters           map[string]any
	Live                 bool
}

type instance struct {
	Instance
	first Instance            // as provisioned, to judge a repeat by
	live  map[string]*binding // by ID
}

type binding struct {
	Binding
	extra       map[string]any
	async, told bool
}

// Instance gives what the broker holds under an ID: the zero Instance for nothing.
func (b *Broker) Instance(id string) Instance {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := b.instances[id]; i != nil {
		return Instance{i.ServiceID, i.PlanID, maps.Clone(i.Parameters)}
	}
	return Instance{}
}

// Has reports whether the broker holds an instance.
func (b *Broker) Has(id string) bool { return b.Instance(id).Parameters != nil }

// Bindings gives every credential ever made, live or revoked, oldest first.
func (b *Broker) Bindings() (all []Binding) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, made := range b.bindings {
		all = append(all, made.Binding)
	}
	return all
}

// LiveBindings gives an instance's live credentials, in no order.
func (b *Broker) LiveBindings(instance string) (live []Binding) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := b.instances[instance]; i != nil {
		for _, made := range i.live {
			live = append(live, made.Binding)
		}
	}
	return live
}

// IsLive reports whether a secret would still open its instance.
func (b *Broker) IsLive(secret string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	made := b.bySecret[secret]
	return made != nil && made.Live
}

// Seed makes or replaces an instance without a call, as if it were older than
// the proxy or had been changed in the broker's dashboard. It keeps its bindings.
func (b *Broker) Seed(id, planID, parameters string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	values := Instance{ServiceID, planID, b.object(parameters)}
	if i := b.instances[id]; i != nil {
		i.Instance = values
	} else {
		b.addInstance(id, values)
	}
}

// SeedBinding binds to an instance without a call, and gives the secret.
func (b *Broker) SeedBinding(instance, id string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	made := newBinding(instance, id, map[string]any{})
	b.addBinding(made)
	return made.Secret
}

// object reads a JSON object that a test wrote; "" is an empty one.
func (b *Broker) object(json string) map[string]any {
	if json == "" {
		return map[string]any{}
	}
	object, ok := lookup([]byte(json), nil).(map[string]any)
	if !ok {
		b.t.Errorf("%s is not a JSON object", json)
		return map[string]any{}
	}
	return object
}

func (b *Broker) addInstance(id string, values Instance) {
	b.instances[id] = &instance{Instance: values, first: values, live: map[string]*binding{}}
}

func (b *Broker) removeInstance(id string) {
	if i := b.instances[id]; i != nil {
		for _, made := range i.live {
			made.Live = false
		}
	}
	delete(b.instances, id)
}

func newBinding(instance, id string, parameters map[string]any) *binding {
	return &binding{Binding: Binding{Instance: instance, ID: id, Secret: "secret-" + rand.Text(), Parameters: parameters}}
}

func (b *Broker) addBinding(made *binding) {
	if i := b.instances[made.Instance]; i != nil {
		made.Live, i.live[made.ID] = true, made
	}
	b.bindings, b.bySecret[made.Secret] = append(b.bindings, made), made
}

func (b *Broker) liveBinding(c Call) *binding {
	if i := b.instances[c.Instance]; i != nil {
		return i.live[c.Binding]
	}
	return nil
}
