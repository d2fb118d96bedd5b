package harness

import (
	"cmp"
	"maps"
	"net/http"

	"osbproxy/internal/jsonval"
)

// reply is the broker's answer: raw, else the members of a JSON object.
type reply struct {
	status     int
	members    map[string]any
	raw        *string
	retryAfter string
}

func (r reply) encode() []byte {
	switch {
	case r.raw != nil:
		return []byte(*r.raw)
	case r.members == nil:
		return []byte("{}")
	}
	return jsonval.Encode(r.members)
}

func refuse(status int, code, description string) reply {
	r := reply{status: status, members: map[string]any{"description": description}}
	if code != "" {
		r.members["error"] = code
	}
	return r
}

// effect changes the broker's state and gives the synchronous answer. It is
// kept apart from the checks so that an operation can run it later, or never.
type effect func() reply

// apply treats a call by the specification. The caller holds the lock.
func (b *Broker) apply(c Call, s Script) reply {
	var answer reply
	if c.Kind.Mutates() {
		answer = b.mutate(c, s)
	} else {
		answer = b.read(c)
	}
	if s.Extra != "" && answer.status < http.StatusMultipleChoices {
		members := b.object(string(answer.encode()))
		maps.Copy(members, b.object(s.Extra))
		answer.raw, answer.members = nil, members
	}
	return answer
}

func (b *Broker) read(c Call) reply {
	i, made := b.instances[c.Instance], b.liveBinding(c)
	switch {
	case c.Kind == Catalog:
		catalog := b.catalog
		return reply{status: http.StatusOK, raw: &catalog}
	case c.Kind == Poll:
		return b.poll(c, i != nil)
	case c.Kind == PollBinding:
		return b.poll(c, made != nil)
	case c.Kind == GetInstance && i != nil && b.opts.Retrievable:
		return reply{status: http.StatusOK, members: map[string]any{"service_id": i.ServiceID, "plan_id": i.PlanID, "parameters": i.Parameters}}
	case c.Kind == GetBinding && made != nil && (b.opts.Retrievable || made.async):
		return b.describe(http.StatusOK, made)
	}
	return refuse(http.StatusNotFound, "", "not found")
}

func (b *Broker) mutate(c Call, s Script) reply {
	answer, busy, cancelled := b.meetOperation(c)
	if busy {
		return answer
	}
	body := c.JSON()
	asked := Instance{text(At(body, "service_id")), text(At(body, "plan_id")), map[string]any{}}
	if parameters, ok := At(body, "parameters").(map[string]any); ok {
		asked.Parameters = parameters
	}
	var do effect
	switch c.Kind {
	case Provision:
		do, answer = b.provision(c, asked)
	case Update:
		do, answer = b.update(c, asked)
	case Bind:
		do, answer = b.bind(c, asked.Parameters, s)
	default:
		do, answer = b.remove(c, cancelled)
	}
	switch {
	case do == nil:
		return answer
	case s.Async != nil:
		return b.begin(c, *s.Async, do)
	}
	b.supersede(c)
	return do()
}

func (b *Broker) provision(c Call, asked Instance) (effect, reply) {
	switch i := b.instances[c.Instance]; {
	case i == nil:
		return func() reply {
			b.addInstance(c.Instance, asked)
			return reply{status: http.StatusCreated}
		}, reply{}
	case i.first.PlanID == asked.PlanID && jsonval.Equal(i.first.Parameters, asked.Parameters):
		return nil, reply{status: http.StatusOK}
	}
	return nil, refuse(http.StatusConflict, "", "the instance exists with other attributes")
}

func (b *Broker) update(c Call, asked Instance) (effect, reply) {
	i := b.instances[c.Instance]
	if i == nil {
		return nil, refuse(http.StatusNotFound, "", "no such instance")
	}
	plan := cmp.Or(asked.PlanID, i.PlanID)
	if key := forbiddenKey(b.schemas[plan], asked.Parameters); b.opts.Strict && key != "" {
		return nil, refuse(http.StatusBadRequest, "", key+" cannot be updated")
	}
	return func() reply {
		// A new map, since answers and callers share the old one.
		parameters := map[string]any{}
		if !b.opts.ResetOmitted {
			maps.Copy(parameters, i.Parameters)
		}
		maps.Copy(parameters, asked.Parameters)
		i.PlanID, i.Parameters = plan, parameters
		return reply{status: http.StatusOK}
	}, reply{}
}

func (b *Broker) bind(c Call, parameters map[string]any, s Script) (effect, reply) {
	switch made := b.liveBinding(c); {
	case b.instances[c.Instance] == nil:
		return nil, refuse(http.StatusNotFound, "", "no such instance")
	case made == nil:
		return func() reply {
			made := newBinding(c.Instance, c.Binding, parameters)
			made.extra, made.async = b.object(s.Extra), s.Async != nil
			b.addBinding(made)
			if made.async {
				return reply{} // the secret is told by a later GET
			}
			return b.describe(http.StatusCreated, made)
		}, reply{}
	case jsonval.Equal(made.Parameters, parameters):
		return nil, b.describe(http.StatusOK, made)
	}
	return nil, refuse(http.StatusConflict, "", "the binding exists with other attributes")
}

func (b *Broker) describe(status int, made *binding) reply {
	members := map[string]any{"credentials": map[string]any{"password": made.Secret}}
	maps.Copy(members, made.extra)
	if b.opts.SecretOnce && made.told {
		delete(members, "credentials")
	}
	made.told = true
	return reply{status: status, members: members}
}

// remove deprovisions or unbinds. Stopping a creation that was under way counts as removing.
func (b *Broker) remove(c Call, cancelled bool) (effect, reply) {
	i, made := b.instances[c.Instance], b.liveBinding(c)
	if !cancelled && (i == nil || c.Kind == Unbind && made == nil) {
		return nil, reply{status: http.StatusGone}
	}
	return func() reply {
		if c.Kind == Deprovision {
			b.removeInstance(c.Instance)
		} else if made != nil {
			made.Live = false
			delete(i.live, made.ID)
		}
		return reply{status: http.StatusOK}
	}, reply{}
}
