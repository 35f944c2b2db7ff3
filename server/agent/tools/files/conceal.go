package files

import (
	"encoding/json/v2"

	"github.com/tidwall/gjson"

	"squadwatch/shared/jsonutil"
)

// concealWrite returns the text to record instead of the arguments of a write or edit, or "" to record them unchanged.
// It conceals all arguments until "path" is known, and all but "path" if that names a private file.
func (f fileTools) concealWrite(arguments string) string {
	pathArgument := gjson.Get(arguments, "path")
	if !pathArgument.Exists() {
		return "{}"
	}
	if name := pathArgument.Str; name != "" && f.isPrivateFile(ToRelativePath(name)) {
		logged, _ := json.Marshal(map[string]string{"path": name}, jsonutil.Lenient) // Strings always marshal.
		return string(logged)
	}
	return ""
}
