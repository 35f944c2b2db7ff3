package llm

import (
	"bytes"
	"net/http"
	"regexp"
	"strings"
)

// quirks is a bit set of request adjustments for one endpoint. They are detected from its replies and errors, and
// persist for the conversation.
type quirks uint

// The values are stored in journals, so new ones go at the end.
const (
	needsReasoningContent quirks = 1 << iota
	noReasoningContent
	noReasoning
	noReasoningDetails
	noExtraContent
	noStreamOptions
	noSummary
	noInclude
	// needsAssistantAfterTool is for Mistral, which rejects a user message directly after a tool result.
	needsAssistantAfterTool
)

func (q quirks) hasQuirk(quirk quirks) bool { return q&quirk != 0 }

// optionalFields lists the request fields that can be omitted, each with a pattern for the errors that reject it.
var optionalFields = []struct {
	name         string
	omitQuirk    quirks
	errorPattern *regexp.Regexp
}{
	{"reasoning_content", noReasoningContent, regexp.MustCompile(`reasoning_content`)},
	{"reasoning_details", noReasoningDetails, regexp.MustCompile(`reasoning_details`)},
	{"extra_content", noExtraContent, regexp.MustCompile(`extra_content`)},
	{"stream_options", noStreamOptions, regexp.MustCompile(`stream_options|include_usage`)},
	{"summary", noSummary, regexp.MustCompile(`reasoning\.summary|reasoning summar|['"]reasoning['"]`)},
	{"include", noInclude, regexp.MustCompile(`(?i)encrypted.content is not supported|['"]include['"]`)},
	{"reasoning", noReasoning, regexp.MustCompile(`['".]reasoning\b`)},
}

var requiredFieldPattern = regexp.MustCompile(`(?i)missing|must be passed|required`)

// inferFromError returns q with the quirk that avoids callErr for requestBody, and a description of the adjustment.
func (q quirks) inferFromError(callErr *callError, requestBody []byte) (updatedQuirks quirks, adjustment string) {
	if callErr.kind != errorPermanent || callErr.statusCode != http.StatusBadRequest && callErr.statusCode != http.StatusUnprocessableEntity {
		return q, ""
	}
	if strings.Contains(callErr.body, "role 'user' after role 'tool'") {
		return q | needsAssistantAfterTool, "with a reply between the two"
	}
	for _, field := range optionalFields {
		switch {
		case q.hasQuirk(field.omitQuirk) || !field.errorPattern.MatchString(callErr.body):
		case field.omitQuirk == noReasoningContent && !q.hasQuirk(needsReasoningContent) && requiredFieldPattern.MatchString(callErr.message):
			return q | needsReasoningContent, "with " + field.name
		case bytes.Contains(requestBody, []byte(`"`+field.name+`":`)):
			return q | field.omitQuirk, "without " + field.name
		}
	}
	return q, ""
}
