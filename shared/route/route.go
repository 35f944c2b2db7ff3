// Package route builds and parses the paths of pages, for the server and the browser alike.
package route

import (
	"net/url"
	"strings"
)

// A Page is a kind of page.
type Page int

// The pages.
const (
	NotFound Page = iota
	Home
	Session
	Run
	Wall
	Settings
)

// A Route is a page and what it shows.
type Route struct {
	Page                       Page
	Session, Run, Member, Role string
}

// SessionPath returns the path of a conversation.
func SessionPath(session string) string { return "/s/" + url.PathEscape(session) }

// RunPath returns the path of a run's squad page.
func RunPath(session, run string) string {
	return SessionPath(session) + "/run/" + url.PathEscape(run) + "/agents"
}

// MemberPath returns the path of a squad page with one member selected.
func MemberPath(session, run, member string) string {
	return RunPath(session, run) + "/" + url.PathEscape(member)
}

// WallPath returns the path of a role's wall display.
func WallPath(role string) string { return "/wall/" + url.PathEscape(role) }

// Parse reads a path that is still escaped, as url.URL.EscapedPath gives it.
func Parse(escapedPath string) Route {
	parts := strings.Split(strings.Trim(escapedPath, "/"), "/")
	for i, part := range parts {
		var err error
		if parts[i], err = url.PathUnescape(part); err != nil {
			return Route{}
		}
	}
	switch n := len(parts); {
	case n == 1 && parts[0] == "":
		return Route{Page: Home}
	case n == 1 && parts[0] == "settings":
		return Route{Page: Settings}
	case n == 2 && parts[0] == "wall":
		return Route{Page: Wall, Role: parts[1]}
	case n == 2 && parts[0] == "s":
		return Route{Page: Session, Session: parts[1]}
	case (n == 5 || n == 6) && parts[0] == "s" && parts[2] == "run" && parts[4] == "agents":
		return Route{Page: Run, Session: parts[1], Run: parts[3], Member: strings.Join(parts[5:], "")}
	default:
		return Route{}
	}
}
