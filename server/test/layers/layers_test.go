package layers

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const modulePrefix = "squadwatch/"

// directDependencies lists the layers immediately below each layer. A layer may
// import itself and every layer that is reachable through this table.
var directDependencies = map[string][]string{
	"server/cmd":       {"server", "server/doctor"},
	"server":           {"server/config", "server/demo"},
	"server/doctor":    {"server/config", "server/cli"},
	"server/config":    {"graph"},
	"server/demo":      {"graph"},
	"graph":            {"server/api"},
	"server/api":       {"server/engine"},
	"server/engine":    {"server/agent", "server/eventlog"},
	"server/agent":     {"server/adapter", "server/workspace"},
	"server/cli":       {"server/adapter", "server/workspace"},
	"server/eventlog":  {"server/platform"},
	"server/adapter":   {"server/platform"},
	"server/workspace": {"server/platform"},
	"server/platform":  {"shared", "migrations"},
	"wasm":             {"shared"},
	"shared":           {},
	"migrations":       {},
}

// forbiddenDependencies lists import path prefixes that a layer must not depend on, even transitively.
var forbiddenDependencies = map[string][]string{
	"server/agent":     {"github.com/jackc/pgx"},
	"server/adapter":   {"github.com/jackc/pgx"},
	"server/workspace": {"github.com/jackc/pgx"},
	"server/cli":       {"github.com/jackc/pgx"},
	"shared":           {"github.com/", "golang.org/", "net/http"},
}

type goPackage struct {
	path                  string
	imports, dependencies []string
}

// listPackages returns the module's packages, except those that only tests import.
func listPackages(t *testing.T) []goPackage {
	t.Helper()
	output, err := exec.Command("go", "list", "-f", `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}`, modulePrefix+"...").Output()
	if err != nil {
		t.Fatal("go list: ", err)
	}
	var packages []goPackage
	for line := range strings.Lines(string(output)) {
		columns := strings.Split(line, "|")
		if !isTestSupport(columns[0]) {
			packages = append(packages, goPackage{columns[0], strings.Fields(columns[1]), strings.Fields(columns[2])})
		}
	}
	return packages
}

func isTestSupport(path string) bool {
	return strings.HasPrefix(path, modulePrefix+"server/test/") || strings.HasPrefix(path, modulePrefix) && strings.HasSuffix(path, "test")
}

func getLayer(path string) string {
	elements := strings.Split(strings.TrimPrefix(path, modulePrefix), "/")
	if elements[0] == "server" && len(elements) > 1 {
		return "server/" + elements[1]
	}
	return elements[0]
}

func isReachable(from, to string) bool {
	return from == to || slices.ContainsFunc(directDependencies[from], func(next string) bool { return isReachable(next, to) })
}

// If every direct import follows the table, so does every transitive one within the module.
func TestImportsPointToLowerLayers(t *testing.T) {
	for _, importer := range listPackages(t) {
		layer := getLayer(importer.path)
		if _, known := directDependencies[layer]; !known {
			t.Errorf("%s is in no layer", importer.path)
		}
		for _, imported := range importer.imports {
			rendersPages := importer.path == modulePrefix+"server/api/web" && getLayer(imported) == "wasm"
			if strings.HasPrefix(imported, modulePrefix) && !rendersPages && (isTestSupport(imported) || !isReachable(layer, getLayer(imported))) {
				t.Errorf("%s must not import %s", importer.path, imported)
			}
		}
	}
}

func TestLayersHaveNoForbiddenTransitiveDependency(t *testing.T) {
	for _, importer := range listPackages(t) {
		for _, prefix := range forbiddenDependencies[getLayer(importer.path)] {
			if index := slices.IndexFunc(importer.dependencies, func(path string) bool { return strings.HasPrefix(path, prefix) }); index >= 0 {
				t.Errorf("%s must not depend on %s", importer.path, importer.dependencies[index])
			}
		}
	}
}
