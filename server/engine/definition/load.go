package definition

import (
	"cmp"
	"embed"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"squadwatch/server/engine/plan"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/yamlfile"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

//go:embed builtin
var builtinFiles embed.FS

// Load returns the built-in squads and those in dir, by name. dir need not exist, and a squad in it overrides a built-in one
// of the same name. isServer reports whether an MCP server is configured.
func Load(dir string, isServer func(name string) bool) (map[string]*Squad, error) {
	files, err := fs.Sub(builtinFiles, "builtin")
	if err != nil {
		return nil, err
	}
	squads, err := readSquadFiles(files, "builtin", isServer)
	if err != nil || dir == "" {
		return squads, err
	}
	customSquads, err := readSquadFiles(os.DirFS(dir), dir, isServer)
	maps.Copy(squads, customSquads)
	return squads, err
}

func readSquadFiles(files fs.FS, dir string, isServer func(string) bool) (map[string]*Squad, error) {
	entries, err := fs.ReadDir(files, ".")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, apperror.New(errorcode.Invalid, "cannot read the squads in %s: %v", dir, errors.Unwrap(err))
	}
	squads, paths := map[string]*Squad{}, map[string]string{}
	for _, entry := range entries {
		extension, path := strings.ToLower(filepath.Ext(entry.Name())), filepath.Join(dir, entry.Name())
		if extension != ".yaml" && extension != ".yml" || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		data, err := fs.ReadFile(files, entry.Name())
		if err != nil {
			return nil, apperror.New(errorcode.Invalid, "cannot read %s: %v", path, errors.Unwrap(err))
		}
		squad, err := Parse(path, data, isServer)
		if err != nil {
			return nil, err
		}
		if otherPath, isDuplicate := paths[squad.Name]; isDuplicate {
			return nil, apperror.New(errorcode.Invalid, "%s:1: duplicate squad name %q, also defined in %s", path, squad.Name, otherPath)
		}
		squads[squad.Name], paths[squad.Name] = squad, path
	}
	return squads, nil
}

// Parse decodes and validates one squad file. Errors include path and the line number.
func Parse(path string, data []byte, isServer func(string) bool) (*Squad, error) {
	file, err := yamlfile.Parse(path, data)
	if err != nil {
		return nil, err
	}
	squad := &Squad{}
	if err := file.Decode(squad); err != nil {
		return nil, err
	}
	squad.Name = strings.ToLower(cmp.Or(squad.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))))
	if !plan.IsValidName(squad.Name) {
		return nil, file.Errorf(yamlfile.Path{"name"}, "the squad's name %.80q must be %s; set one with the key name", squad.Name, plan.NameRule)
	}
	if len(squad.Members) == 0 {
		return nil, file.Errorf(yamlfile.Path{"members"}, "a squad needs at least one member under the key members")
	}
	for i := range squad.Members {
		if err := checkMember(file, squad, i, isServer); err != nil {
			return nil, err
		}
	}
	if err := checkWorkflow(file, squad); err != nil {
		return nil, err
	}
	return squad, nil
}

func checkMember(file *yamlfile.File, squad *Squad, i int, isServer func(string) bool) error {
	member := &squad.Members[i]
	buildPath := func(segments ...any) yamlfile.Path { return append(yamlfile.Path{"members", i}, segments...) }
	_, isDuplicate := plan.MatchName(squad.Roles()[:i], member.Role)
	switch {
	case member.Role == "":
		return file.Errorf(buildPath(), "member %d has no role", i+1)
	case !plan.IsValidName(member.Role):
		return file.Errorf(buildPath("role"), "the role %.80q must be %s", member.Role, plan.NameRule)
	case isDuplicate:
		return file.Errorf(buildPath("role"), "two members have the role %q", member.Role)
	}
	member.Name = cmp.Or(member.Name, member.Role)
	if memberEvent := (event.Event{Member: member.NewEvent(member.Role)}); memberEvent.Validate() != nil {
		return file.Errorf(buildPath(), "%v", memberEvent.Validate())
	}
	for j, grant := range member.Tools {
		if name, isKnown := plan.MatchName(builtinTools, grant); isKnown {
			member.Tools[j] = name
		} else if !isServer(getServerName(grant)) {
			return file.Errorf(buildPath("tools", j), "%.80q is neither a tool nor an MCP server in config.yaml; the tools are %s",
				grant, strings.Join(builtinTools, ", "))
		}
	}
	for j, grant := range member.Approve {
		if name, isKnown := plan.MatchName(member.Tools, grant); isKnown {
			member.Approve[j] = name
		} else if !member.Tools.IncludesTool(grant) && !slices.Contains(member.Tools.ListServers(), grant) {
			return file.Errorf(buildPath("approve", j), "%.80q is not among this member's tools", grant)
		}
	}
	return checkBackend(file, member, buildPath)
}

func checkBackend(file *yamlfile.File, member *Member, buildPath func(...any) yamlfile.Path) error {
	switch {
	case member.Backend == nil:
		return nil
	case len(member.Approve) > 0:
		return file.Errorf(buildPath("approve"), "approve cannot be combined with backend: the backend executes its tools itself")
	case member.Model != "":
		return file.Errorf(buildPath("model"), "model cannot be combined with backend: the program or runner selects the model")
	case member.Tools.IncludesTool(SendBackTool):
		return file.Errorf(buildPath("tools"), "a member with a backend cannot call %s", SendBackTool)
	}
	if err := member.Backend.Validate(); err != nil {
		return file.Errorf(buildPath("backend"), "backend: %v", err)
	}
	return nil
}

// NewEvent returns the event that adds m to a run. id is m.Role, optionally with a numeric suffix such as -2.
func (m *Member) NewEvent(id string) *event.Member {
	return &event.Member{
		Actor:            event.Actor{Role: m.Role, Member: id},
		Name:             m.Name + strings.Replace(strings.TrimPrefix(id, m.Role), "-", " ", 1),
		Responsibilities: strings.TrimSpace(m.Responsibilities), Source: event.SourceStandard,
	}
}

// checkWorkflow validates squad's Organizer, Leader, Steps and Fallback, and sorts both step lists.
func checkWorkflow(file *yamlfile.File, squad *Squad) (err error) {
	switch {
	case squad.Organizer != "" && len(squad.Steps) > 0:
		return file.Errorf(yamlfile.Path{"steps"}, "a squad has either steps or an organizer, not both")
	case squad.Organizer == "" && len(squad.Fallback) > 0:
		return file.Errorf(yamlfile.Path{"fallback"}, "only a squad with an organizer has a fallback")
	case squad.IsSingleMember() && len(squad.Members) > 1:
		return file.Errorf(yamlfile.Path{"members"}, "a squad of several members needs either steps or an organizer")
	}
	if squad.Organizer, err = checkRole(file, squad, "organizer", squad.Organizer); err != nil {
		return err
	}
	if squad.Leader, err = checkRole(file, squad, "leader", cmp.Or(squad.Leader, squad.Organizer)); err != nil {
		return err
	}
	if squad.Steps, err = checkSteps(file, squad, "steps", squad.Steps); err != nil {
		return err
	}
	squad.Fallback, err = checkSteps(file, squad, "fallback", squad.Fallback)
	return err
}

func checkRole(file *yamlfile.File, squad *Squad, key, roleName string) (string, error) {
	role, isKnown := plan.MatchName(squad.Roles(), roleName)
	if roleName != "" && !isKnown {
		return "", file.Errorf(yamlfile.Path{key}, "no member has the role %.80q; the roles are %s", roleName, strings.Join(squad.Roles(), ", "))
	}
	return role, nil
}

func checkSteps(file *yamlfile.File, squad *Squad, key string, steps []plan.Step) ([]plan.Step, error) {
	ordered, err := plan.ValidateAndSort(steps, squad.Roles())
	if validationErr, ok := errors.AsType[*plan.ValidationError](err); ok {
		return nil, file.Errorf(yamlfile.Path{key, validationErr.StepIndex, validationErr.Field}, "%s", validationErr.Message)
	}
	return ordered, err
}
