// Package migrations embeds the numbered SQL files that build the database.
// A released file is never edited; a change is a new file.
package migrations

import (
	"embed"
	"io/fs"
)

//go:embed *.sql
var files embed.FS

// Files returns the migrations.
func Files() fs.FS { return files }
