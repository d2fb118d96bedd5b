//go:build extra

package bench

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"osbproxy/integration/harness"
	"osbproxy/internal/state"
)

// multiply fills a database with copies of the fleet's first instance and its
// provision, in seconds rather than the minutes that real requests would take.
// Each copy is sealed for its own row; the proxy opening them proves the format.
func multiply(b *testing.B, url string, f *fleet) {
	b.Helper()
	ctx := context.Background()
	db, err := pgx.Connect(ctx, url)
	harness.Must(b, err)
	defer func() { harness.Must(b, db.Close(ctx)) }()
	key, err := base64.StdEncoding.DecodeString(harness.EncryptionKey)
	harness.Must(b, err)
	block, err := aes.NewCipher(key)
	harness.Must(b, err)
	aead, err := cipher.NewGCMWithRandomNonce(block)
	harness.Must(b, err)

	for _, table := range []struct{ name, instance, ordinal string }{{"instances", "id", "life"}, {"operations", "instance_id", "id"}} {
		rows, _ := db.Query(ctx, "SELECT * FROM "+table.name)
		var columns []string
		row, err := pgx.CollectExactlyOneRow(rows, func(r pgx.CollectableRow) ([]any, error) {
			for _, field := range r.FieldDescriptions() {
				columns = append(columns, field.Name)
			}
			return r.Values()
		})
		harness.Must(b, err)
		at := func(column string) *any { return &row[slices.Index(columns, column)] }
		identity := func() []byte {
			var id string
			if table.name == "operations" {
				id = uuid.UUID((*at("id")).([16]byte)).String()
			}
			return fmt.Appendf(binary.BigEndian.AppendUint32(nil, uint32((*at("broker_id")).(int32))), "%s\x00%s\x00%s\x00", table.name, *at(table.instance), id)
		}
		const fingerprint = 8
		sealed := (*at("sealed")).([]byte)
		plain, err := aead.Open(nil, nil, sealed[fingerprint:], identity())
		harness.Must(b, err)

		first := time.Now().Add(-time.Duration(f.size) * time.Second)
		_, err = db.CopyFrom(ctx, pgx.Identifier{table.name}, columns, pgx.CopyFromSlice(f.size-1, func(n int) ([]any, error) {
			*at(table.instance) = f.prefix + strconv.Itoa(n+1)
			*at(table.ordinal) = [16]byte(state.FirstID(first.Add(time.Duration(n) * time.Second)))
			*at("sealed") = aead.Seal(slices.Clone(sealed[:fingerprint]), nil, plain, identity())
			return row, nil
		}))
		harness.Must(b, err)
	}
	for _, statement := range []string{"VACUUM ANALYZE", "CHECKPOINT"} {
		_, err := db.Exec(ctx, statement)
		harness.Must(b, err)
	}
}
