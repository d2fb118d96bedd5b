package store

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"osbproxy/internal/state"
)

const (
	keySize         = 32
	fingerprintSize = 8
)

// Keyring seals with its first key and opens with any.
//
// A sealed value is the key's fingerprint, then a random nonce and the
// AES-256-GCM ciphertext. Its row's identity is the associated data, so a
// value copied to another row doesn't open.
type Keyring struct {
	keys []key
}

type key struct {
	fingerprint []byte
	aead        cipher.AEAD
}

// NewKey returns a random key in the form that ParseKeys reads.
func NewKey() string {
	raw := make([]byte, keySize)
	_, _ = rand.Read(raw) // documented never to fail
	return base64.StdEncoding.EncodeToString(raw)
}

// ParseKeys reads keys in base64, separated by commas or white space.
func ParseKeys(list string) (*Keyring, error) {
	ring := &Keyring{}
	for i, text := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		raw, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
		if err != nil || len(raw) != keySize {
			return nil, fmt.Errorf("encryption key %d is not %d bytes in base64: make one with `osbproxy keygen`", i+1, keySize)
		}
		block, err := aes.NewCipher(raw)
		if err != nil {
			return nil, err
		}
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, err
		}
		mac := hmac.New(sha256.New, raw)
		mac.Write([]byte("osbproxy key fingerprint"))
		ring.keys = append(ring.keys, key{mac.Sum(nil)[:fingerprintSize], aead})
	}
	if len(ring.keys) == 0 {
		return nil, errors.New("the encryption key is empty: make one with `osbproxy keygen`")
	}
	return ring, nil
}

// row identifies where a sealed value belongs.
type row struct {
	table    string
	instance state.Key
	id       string
}

func (r row) bytes() []byte {
	b := binary.BigEndian.AppendUint32(make([]byte, 0, 128), uint32(r.instance.Broker))
	for _, part := range [...]string{r.table, r.instance.ID, r.id} {
		b = append(append(b, part...), 0)
	}
	return b
}

func (k *Keyring) current() []byte { return k.keys[0].fingerprint }

func (k *Keyring) find(sealed []byte) cipher.AEAD {
	for _, key := range k.keys {
		if bytes.HasPrefix(sealed, key.fingerprint) {
			return key.aead
		}
	}
	return nil
}

func (k *Keyring) seal(r row, plain []byte) []byte {
	aead := k.keys[0].aead
	out := append(make([]byte, 0, fingerprintSize+len(plain)+aead.Overhead()), k.current()...)
	return aead.Seal(out, nil, plain, r.bytes())
}

func (k *Keyring) open(r row, sealed []byte) ([]byte, error) {
	aead := k.find(sealed)
	if aead == nil {
		return nil, fmt.Errorf("a row of %s is sealed with a key that is not in --encryption-key: add that key", r.table)
	}
	plain, err := aead.Open(nil, nil, sealed[fingerprintSize:], r.bytes())
	if err != nil {
		return nil, fmt.Errorf("a sealed row of %s has been damaged or moved", r.table)
	}
	return plain, nil
}

// encode writes a stored document. Text from headers need not be UTF-8.
func encode[T any](doc *T) []byte {
	plain, err := json.Marshal(doc, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		// Only a type that JSON can't express fails here. The error could quote a value.
		panic(fmt.Sprintf("store: cannot encode %T", doc))
	}
	return plain
}

func decode[T any](plain []byte, doc *T) error {
	if json.Unmarshal(plain, doc, jsontext.AllowDuplicateNames(true)) != nil {
		return fmt.Errorf("a stored %T cannot be read", doc)
	}
	return nil
}

func unseal[T any](k *Keyring, r row, sealed []byte, doc *T) error {
	plain, err := k.open(r, sealed)
	if err != nil {
		return err
	}
	return decode(plain, doc)
}
