// Package components holds what all pages share: their environment (Env),
// translations, number formats, icons and small controls. It runs
// in the browser and, to prerender, on the server, so it keeps no state that
// belongs to one reader.
package components

import (
	"net/url"
	"slices"

	"squadwatch/shared/route"
)

// An Env is a page's environment. The shell gives each
// page one as an exported field, and a new one whenever any part changes.
type Env struct {
	Lang        Lang        `json:"lang"`
	Viewer      Viewer      `json:"viewer"`
	Server      Server      `json:"server"`
	Preferences Preferences `json:"choices"`
	// IsOfflineCopy is set when the page is a copy kept for reading offline. It cannot load more data.
	IsOfflineCopy bool `json:"saved,omitzero"`

	Route route.Route `json:"-"`
	Query url.Values  `json:"-"`
}

// Access is what a token may do, as the API names it.
type Access string

// The levels of access. Each includes those before it.
const (
	Read    Access = "READ"
	Report  Access = "REPORT"
	Operate Access = "OPERATE"
	Admin   Access = "ADMIN"
)

// AccessLevels lists the levels of access, lowest first.
var AccessLevels = []Access{Read, Report, Operate, Admin}

// A Viewer is the token that is logged in.
type Viewer struct {
	Name    string `json:"name"`
	Access  Access `json:"access"`
	Project string `json:"project,omitempty"`
	Role    string `json:"role,omitempty"`
}

// HasAccess reports whether a page should offer controls that need the access. The server enforces it.
func (e Env) HasAccess(required Access) bool {
	return !e.IsOfflineCopy && slices.Index(AccessLevels, e.Viewer.Access) >= slices.Index(AccessLevels, required)
}

// Server describes the server's version and capabilities.
type Server struct {
	Version   string `json:"version"`
	Model     string `json:"model,omitempty"`
	Scripted  bool   `json:"scripted,omitzero"`
	WebSearch bool   `json:"webSearch,omitzero"`
}

// The cookies that hold the reader's choices, so that the server prerenders
// with them. Without one, the system's setting applies.
const (
	ThemeCookie = "squadwatch-theme"
	LangCookie  = "squadwatch-lang"
)

// Preferences are the values of ThemeCookie and LangCookie.
type Preferences struct {
	Theme string `json:"theme,omitempty"`
	Lang  Lang   `json:"lang,omitempty"`
}
