package diff

import (
	"reflect"
	"testing"
)

func TestParse(t *testing.T) {
	const patch = "diff --git a/my file.sql b/my file.sql\nindex 1..2 100644\n--- a/my file.sql\n+++ b/my file.sql\n" +
		"@@ -1,2 +1,2 @@\n keep\n--- a comment\n+++x\n" +
		"diff --git a/my file.sql b/my file.sql\nnew file mode 100644\nGIT binary patch\nliteral 4\nLcmZ\n"
	expected := File{Added: 1, Removed: 1, lines: []string{"@@ -1,2 +1,2 @@", " keep", "--- a comment", "+++x", "new file mode 100644", "GIT binary patch"}}
	if actual := Parse(patch); !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %+v", actual)
	}
}

func TestBetween(t *testing.T) {
	actual := CompareTexts("a\nb", "a\nc\nd")
	if expected := []string{" a", "-b", "+c", "+d"}; !reflect.DeepEqual(actual.lines, expected) || actual.Added != 2 || actual.Removed != 1 {
		t.Errorf("got %+v", actual)
	}
}
