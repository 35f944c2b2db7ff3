package location

import (
	"testing"

	"squadwatch/shared/event"
	"squadwatch/wasm/ui/runpage/viewmodel"
)

func TestLocationRoundTripsThroughURL(t *testing.T) {
	root := Location{SessionID: "s", RunID: "r"}
	populated := root.WithItem(event.BuildItemKey("写/作 100%", "a/b", event.ToolCall, "?&#")).WithFile("tasks/01 a/输出.md")
	populated.Seq, populated.TaskID, populated.Filter = 7, "t 1", viewmodel.Filter{Search: "100%_ +", Category: event.Log}
	if populated.MemberID != "写/作 100%" {
		t.Errorf("MemberID = %q, expected %q", populated.MemberID, "写/作 100%")
	}
	for _, expected := range []Location{root, root.WithMember("a/b"), populated} {
		if actual, ok := ParseURL(expected.URL()); !ok || actual != expected {
			t.Errorf("ParseURL(%q) = %+v, expected %+v", expected.URL(), actual, expected)
		}
	}
	for rawURL, expected := range map[string]Location{
		root.URL() + "?at=-3&view=x&show=y&other=z": root,
		root.URL() + "?at=99999999999999999999":     root,
		root.URL() + "?item=r/w/s/LOG/1":            root.WithItem("w/s/LOG/1"),
	} {
		if actual, _ := ParseURL(rawURL); actual != expected {
			t.Errorf("ParseURL(%q) = %+v, expected %+v", rawURL, actual, expected)
		}
	}
}
