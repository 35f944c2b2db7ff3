// Package styles holds the app's stylesheets, one file per part of the
// interface. Only the server imports it, so they add nothing to the WASM.
package styles

import (
	"embed"
	"io/fs"
)

//go:embed *.css
var files embed.FS

// BuildStylesheet returns every file as one stylesheet, in the order of their names.
func BuildStylesheet() ([]byte, error) {
	names, err := fs.Glob(files, "*.css")
	if err != nil {
		return nil, err
	}
	var sheet []byte
	for _, name := range names {
		content, err := files.ReadFile(name)
		if err != nil {
			return nil, err
		}
		sheet = append(sheet, content...)
	}
	return sheet, nil
}
