package state

import (
	"time"

	"osbproxy/internal/jsonval"
)

// Values is a JSON object that is stored digit for digit.
type Values map[string]any

// MarshalJSON implements json.Marshaler.
func (v Values) MarshalJSON() ([]byte, error) { return jsonval.Encode(map[string]any(v)), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (v *Values) UnmarshalJSON(data []byte) error {
	parsed, err := jsonval.ParseLenient(data)
	*v, _ = parsed.(map[string]any)
	return err
}

// IsZero lets an empty object be left out of the stored form.
func (v Values) IsZero() bool { return len(v) == 0 }

// Set stores a value, making the map if need be.
func (v *Values) Set(key string, value any) {
	if *v == nil {
		*v = Values{}
	}
	(*v)[key] = value
}

// Holds reports whether key has just this value.
func (v Values) Holds(key string, value any) bool {
	held, ok := v[key]
	return ok && jsonval.Equal(held, value)
}

// Doubts names what we are unsure of. Each name comes with the time from
// which a call must have begun to clear the doubt, or the zero time.
type Doubts map[string]time.Time

// Has reports whether name is in doubt.
func (d Doubts) Has(name string) bool {
	_, ok := d[name]
	return ok
}

func (d *Doubts) raise(name string, until time.Time) {
	if *d == nil {
		*d = Doubts{}
	}
	(*d)[name] = latest((*d)[name], until)
}

func (d Doubts) clear(name string, began time.Time) {
	if !began.Before(d[name]) {
		delete(d, name)
	}
}
