package store

import "cmp"

// A Scope is the set of runs and items that a caller may access. The zero value allows no project.
type Scope struct {
	// AllProjects allows every project, whatever Project is.
	AllProjects bool
	Project     string
	// Role, if not empty, restricts items and events to one role.
	Role string
}

// Unrestricted is the scope of the admin token and of the server's own work.
var Unrestricted = Scope{AllProjects: true}

// AllowsProject reports whether the scope allows project.
func (s Scope) AllowsProject(project string) bool {
	return s.AllProjects || s.Project != "" && s.Project == project
}

// AllowsRole reports whether the scope allows the items and events of role.
func (s Scope) AllowsRole(role string) bool { return s.Role == "" || s.Role == role }

// ProjectFilter returns the value that SQL compares project names with. An empty string matches all.
func (s Scope) ProjectFilter() string {
	const invalidProjectName = " "
	if s.AllProjects {
		return ""
	}
	return cmp.Or(s.Project, invalidProjectName)
}
