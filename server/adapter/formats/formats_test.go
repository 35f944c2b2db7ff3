package formats

import (
	"strings"
	"testing"

	"squadwatch/server/adapter"
)

func TestParseNameAcceptsNamesAndAliases(t *testing.T) {
	expected := map[string]adapter.Format{"": "", "claude": "claude-code", "OTLP": "otel", "ndjson": "squadwatch", "agui": "ag-ui"}
	for _, spec := range specs {
		expected[strings.ToUpper(string(spec.Format))] = spec.Format
	}
	for name, format := range expected {
		if actual, err := ParseName(name); err != nil || actual != format {
			t.Errorf("ParseName(%q) = %q, %v; expected %q", name, actual, err, format)
		}
	}
}

func TestParseNameErrorListsFormats(t *testing.T) {
	if _, err := ParseName("yaml"); err == nil || !strings.Contains(err.Error(), `"yaml"; the formats are zero, claude-code,`) {
		t.Errorf("error is %v, expected the name and the list of formats", err)
	}
}
