package config

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"osbproxy/internal/yamldoc"
)

// hash covers what View shows, and the content of the files that hold no credential.
func (c *Config) hash() string {
	// A View is made of strings and booleans, which always marshal.
	view, _ := json.Marshal(c.View())
	parts := []string{string(view)}
	for _, b := range c.Brokers {
		for _, u := range b.Upstreams {
			parts = append(parts, u.tlsFiles.public)
		}
		for _, r := range b.Plans {
			parts = append(parts, digest(r.contents...))
		}
	}
	return digest(parts...)
}

// digest counts each part's length, so that text can't move from one to the next unseen.
func digest(parts ...string) string {
	var data []byte
	for _, part := range parts {
		data = append(binary.AppendUvarint(data, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// digestNode ignores key order and quoting that changes nothing. It keeps the
// spelling of a number, since under a string type 1.10 is not 1.1.
func digestNode(n *yamldoc.Node) string {
	var parts []string
	switch n.Kind {
	case yamldoc.List:
		for _, item := range n.Items {
			parts = append(parts, digestNode(item))
		}
		return digest("list", digest(parts...))
	case yamldoc.Map:
		for _, f := range n.Fields {
			parts = append(parts, digest(f.Key, digestNode(f.Value)))
		}
		slices.Sort(parts)
		return digest("map", digest(parts...))
	}
	value, err := n.Value()
	if _, number := value.(json.Number); number || err != nil {
		return digest("number", n.Text)
	}
	return digest(fmt.Sprintf("%T", value), fmt.Sprint(value))
}
