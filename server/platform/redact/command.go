package redact

import "regexp"

var (
	// printCommandPattern matches a command that prints files, up to the end of its arguments or an output redirection.
	printCommandPattern = regexp.MustCompile(`(?i)\b(?:cat|bat|head|tail|less|more|nl|tac|sed|awk|cut|sort|grep|rg|strings|show|diff|type|get-content)[\s<](?:2>&?|[^;&|\n>])*`)
	shellWordPattern    = regexp.MustCompile("[^\\s\"'`()<>,{}:*]+")
)

// FindPrivateFileInScript returns the first private file that script passes to a known printing command, or "".
func FindPrivateFileInScript(script string) string {
	for _, command := range printCommandPattern.FindAllString(script, -1) {
		for _, word := range shellWordPattern.FindAllString(command, -1) {
			if IsPrivateFile(word) {
				return word
			}
		}
	}
	return ""
}
