package e2e

import (
	"encoding/json/jsontext"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"squadwatch/server/config"
	"squadwatch/server/engine/definition"
	"squadwatch/server/test/harness"
)

// A docsPage is the README or a page of the manual.
type docsPage struct {
	// name is the path from the top of the checkout.
	name string
	// prose is the text without its blocks.
	prose  string
	blocks []docsBlock
}

type docsBlock struct{ language, text string }

var (
	fencePattern      = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	inlineCodePattern = regexp.MustCompile("`[^`\n]+`")
	linkPattern       = regexp.MustCompile(`(?:\]\(|src="|srcset=")([^)"]+)`)
	headingPattern    = regexp.MustCompile(`(?m)^#+ (.+)$`)
	nonSlugPattern    = regexp.MustCompile(`[^\pL\pN _-]`)
)

func readDocsPage(t *testing.T, name string) docsPage {
	t.Helper()
	text := readFile(t, filepath.Join(harness.GetModuleRoot(t), name))
	page := docsPage{name: name, prose: fencePattern.ReplaceAllString(text, "")}
	for _, match := range fencePattern.FindAllStringSubmatch(text, -1) {
		page.blocks = append(page.blocks, docsBlock{match[1], match[2]})
	}
	return page
}

func listDocsPages(t *testing.T) []docsPage {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(harness.GetModuleRoot(t), "docs", "*.md"))
	pages := []docsPage{readDocsPage(t, "README.md")}
	for _, path := range paths {
		pages = append(pages, readDocsPage(t, "docs/"+filepath.Base(path)))
	}
	return pages
}

// listBlocks returns the texts of the blocks in a language.
func (p docsPage) listBlocks(language string) (texts []string) {
	for _, block := range p.blocks {
		if block.language == language {
			texts = append(texts, block.text)
		}
	}
	return texts
}

func (p docsPage) hasAnchor(anchor string) bool {
	return slices.ContainsFunc(headingPattern.FindAllStringSubmatch(p.prose, -1), func(heading []string) bool {
		return strings.ReplaceAll(nonSlugPattern.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == anchor
	})
}

// Each page has a node of its own, and its examples run in order, as a reader would try them.
func TestDocsExamplesRun(t *testing.T) {
	t.Parallel()
	for _, page := range listDocsPages(t) {
		if page.listBlocks("sh") == nil && page.listBlocks("graphql") == nil {
			continue
		}
		t.Run(filepath.Base(page.name), func(t *testing.T) {
			t.Parallel()
			reader := newExampleRunner(t, page)
			for _, block := range page.blocks {
				switch block.language {
				case "sh":
					reader.runShellBlock(block.text)
				case "graphql":
					reader.runGraphQL(block.text)
				}
			}
		})
	}
}

func TestDocsSettingsLoad(t *testing.T) {
	t.Parallel()
	for _, page := range listDocsPages(t) {
		for _, block := range page.blocks {
			if err := loadSettingsBlock(t, block); err != nil {
				t.Errorf("%s: %v, in\n%s", page.name, err, block.text)
			}
			if slices.Contains([]string{"bash", "shell", "console", "gql", "yml"}, block.language) {
				t.Errorf("%s: a block marked %s is not tried; mark it sh, graphql or yaml", page.name, block.language)
			}
		}
	}
}

func loadSettingsBlock(t *testing.T, block docsBlock) (err error) {
	switch {
	case block.language == "json":
		for values := jsontext.NewDecoder(strings.NewReader(block.text)); err == nil && strings.TrimSpace(block.text[values.InputOffset():]) != ""; {
			err = values.SkipValue()
		}
	case block.language != "yaml", strings.HasPrefix(block.text, "scrape_configs:"): // That one is Prometheus's.
	case strings.Contains("\n"+block.text, "\nmembers:"):
		isServer := func(name string) bool { return name == "tracker" || name == "everything" }
		_, err = definition.Parse("example.yaml", []byte(block.text), isServer)
	default:
		_, err = config.Load(harness.WriteFiles(t, t.TempDir(), map[string]string{"config.yaml": block.text}), func(name string) string {
			if strings.Contains(block.text, "${"+name+"}") {
				return "example"
			}
			return ""
		})
	}
	return err
}

func TestDocsLinksResolve(t *testing.T) {
	t.Parallel()
	pages := listDocsPages(t)
	for _, page := range pages {
		if page.name != "README.md" && !strings.Contains(pages[0].prose, "("+page.name+")") {
			t.Errorf("the README does not list %s", page.name)
		}
		for _, link := range linkPattern.FindAllStringSubmatch(inlineCodePattern.ReplaceAllString(page.prose, ""), -1) {
			if strings.Contains(link[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link[1], "#")
			target := page.name
			if file != "" {
				target = filepath.Join(filepath.Dir(page.name), file)
			}
			if _, err := os.Stat(filepath.Join(harness.GetModuleRoot(t), target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", page.name, link[1])
			} else if anchor != "" && !readDocsPage(t, target).hasAnchor(anchor) {
				t.Errorf("%s links to %s, which has no such heading", page.name, link[1])
			}
		}
	}
}
