// Package osb holds the messages of the Open Service Broker API as they were
// on the wire, so that whatever we don't understand passes through untouched.
package osb

import (
	"bytes"
	"slices"

	"osbproxy/internal/jsonval"
)

// Object is a JSON object whose members keep their order and their bytes
// when another member is replaced. The zero value is the empty object.
type Object struct {
	raw     []byte // nil once edited
	members []member
}

type member struct {
	name       string
	key, value []byte
	parsed     any
}

// ParseObject reads an object that a caller sent, within the request limits.
func ParseObject(raw []byte) (Object, error) {
	found, err := jsonval.Members(raw)
	return newObject(raw, found), err
}

// ReadObject reads an object that a broker sent. A catalog that is served
// from a file may start with a byte-order mark.
func ReadObject(raw []byte) (Object, error) {
	raw = bytes.TrimPrefix(raw, []byte("\ufeff"))
	found, err := jsonval.MembersLenient(raw)
	return newObject(raw, found), err
}

func newObject(raw []byte, found []jsonval.Member) Object {
	if found == nil {
		return Object{}
	}
	o := Object{raw: raw, members: make([]member, len(found))}
	for i, m := range found {
		o.members[i] = member{m.Name, raw[m.Start:m.ValueStart], raw[m.ValueStart:m.End], m.Value}
	}
	return o
}

func (o Object) find(name string) member {
	for _, m := range slices.Backward(o.members) {
		if m.name == name {
			return m
		}
	}
	return member{}
}

// Get returns a member's value: nil where it is absent or null.
func (o Object) Get(name string) any { return o.find(name).parsed }

// Raw returns a member's value as it was written, or nil.
func (o Object) Raw(name string) []byte { return o.find(name).value }

// Text follows a path of member names to a string, and returns "" where there is none.
func (o Object) Text(name string, deeper ...string) string {
	return Text(o.Get(name), deeper...)
}

// Text follows a path of member names inside any JSON value to a string.
func Text(v any, path ...string) string {
	for _, name := range path {
		object, _ := v.(map[string]any)
		v = object[name]
	}
	text, _ := v.(string)
	return text
}

// Map returns a member that is an object, or nil.
func (o Object) Map(name string) map[string]any {
	object, _ := o.Get(name).(map[string]any)
	return object
}

// Values returns all members by name, in a map that the caller may change.
func (o Object) Values() map[string]any {
	values := make(map[string]any, len(o.members))
	for _, m := range o.members {
		values[m.name] = m.parsed
	}
	return values
}

// With returns a copy in which one member has the given value.
func (o Object) With(name string, value any) Object {
	return o.with(member{name: name, value: jsonval.Encode(value), parsed: value})
}

// WithRaw is With for JSON text. Get does not see the new value.
func (o Object) WithRaw(name string, value []byte) Object {
	return o.with(member{name: name, value: value})
}

func (o Object) with(m member) Object {
	m.key = append(jsonval.Encode(m.name), ':')
	at := slices.IndexFunc(o.members, func(old member) bool { return old.name == m.name })
	if at < 0 {
		at = len(o.members)
	}
	return Object{members: slices.Insert(o.Without(m.name).members, at, m)}
}

// Without returns a copy that lacks one member.
func (o Object) Without(name string) Object {
	return Object{members: slices.DeleteFunc(slices.Clone(o.members), func(m member) bool { return m.name == name })}
}

// Bytes returns the object as JSON: the very bytes that were read, if nothing was edited.
func (o Object) Bytes() []byte {
	if o.raw != nil {
		return o.raw
	}
	size := 2
	for _, m := range o.members {
		size += len(m.key) + len(m.value) + 1
	}
	b := append(make([]byte, 0, size), '{')
	for i, m := range o.members {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(append(b, m.key...), m.value...)
	}
	return append(b, '}')
}
