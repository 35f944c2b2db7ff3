package yamlfile

import (
	"strings"
	"testing"
	"time"
)

type testSettings struct {
	Inner struct {
		Model string `yaml:"model_id"`
	} `yaml:",inline"`
	Args  []string
	Env   map[string]string
	Extra map[string]any
}

func decodeSettings(text string) (target testSettings, err error) {
	file, err := Parse("f.yaml", []byte(text))
	if err == nil {
		err = file.Expand(func(name string) string { return map[string]string{"KEY": "set"}[name] })
	}
	if err == nil {
		err = file.Decode(&target)
	}
	return target, err
}

func TestNumericLookingStringsAreNotReformatted(t *testing.T) {
	actual, err := decodeSettings("model_id: 4.10\nargs: [0x10, 1_0, $5]\nenv:\n  PIN: 0123\nextra: {temperature: 0.70}\n")
	if err != nil || actual.Inner.Model != "4.10" || strings.Join(actual.Args, " ") != "0x10 1_0 $5" || actual.Env["PIN"] != "0123" || actual.Extra["temperature"] != 0.7 {
		t.Errorf("got %+v, %v", actual, err)
	}
}

func TestCommonSyntaxErrorsAreNamed(t *testing.T) {
	for text, expected := range map[string]string{
		"env:\n\ta: b\n":             ":2: indent with spaces",
		"model_id:\u00a0a\nargs: []": ":1: a space or colon",
		"```yaml\nargs: []\n```":     ":1: remove the Markdown fence",
		"model_id: Note: be brief":   "in quotes",
		"args: a":                    "expected a list",
		"model_id: $KEY":             "as ${KEY}",
	} {
		if _, err := decodeSettings(text); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q gave %v, expected %q", text, err, expected)
		}
	}
}

func FuzzEveryErrorNamesTheFile(f *testing.F) {
	f.Add("name: ${NAME}\nsteps:\n  - &a {wait: 5m, needs: [x]}\n  - *a\n")
	f.Add("steps: !tag")
	f.Add("steps: [{wait: soon}]")
	f.Add("name: |\n  two\n  lines\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		var target struct {
			Name  string
			Steps []struct {
				Wait  time.Duration
				Needs []string
			}
		}
		file, err := Parse("f.yaml", []byte(text))
		errs := []error{err}
		if err == nil {
			errs = []error{file.Expand(strings.ToLower), file.Decode(&target), file.Errorf(Path{"steps", 1, "needs"}, "wrong")}
		}
		for _, err := range errs {
			if err != nil && !strings.HasPrefix(err.Error(), "f.yaml:") {
				t.Error(err)
			}
		}
	})
}
