// Package migrations holds the database schema as goose files. A file that has
// been released never changes; a later one builds on it.
package migrations

import "embed"

// Files holds the migrations.
//
//go:embed *.sql
var Files embed.FS
