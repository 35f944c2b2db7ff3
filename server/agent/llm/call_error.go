package llm

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/textutil"
)

type errorKind int

const (
	// errorPermanent is a rejection that a retry would repeat.
	errorPermanent errorKind = iota
	// errorTransient is a rate limit, a server error or a dropped stream.
	errorTransient
	// errorProtocol is a stall timeout or a malformed response.
	errorProtocol
	errorUnreachable
	errorEmptyReply
	errorContextOverflow
)

// A callError is the cause of a failed model call.
type callError struct {
	kind errorKind
	// summary completes the sentence "The model M at HOST …"; message is the provider's error text.
	summary, message string
	statusCode       int
	body             string
	retryAfter       time.Duration
}

func (f *callError) Error() string { return f.summary }

// getMaxCalls returns the maximum number of calls, including the first. An unreachable endpoint that has not replied
// before is probably misconfigured, and gets fewer.
func (f *callError) getMaxCalls(hasRepliedBefore bool) int {
	switch {
	case f.kind == errorPermanent || f.kind == errorContextOverflow:
		return 1
	case f.kind == errorTransient || f.kind == errorUnreachable && hasRepliedBefore:
		return maxTransientCalls
	default:
		return maxFailedCalls
	}
}

const maxMessageLength = 500

// truncatedWordPattern matches a truncated last word, which could be part of a key that redaction would not match.
var truncatedWordPattern = regexp.MustCompile(`[\w.+/=~-]+…$`)

func (f *callError) toAppError(e endpoint) error {
	sentence := fmt.Sprintf("The model %s at %s %s", e.Model, e.getHost(), f.summary)
	if f.retryAfter > maxRetryAfter {
		sentence += fmt.Sprintf(" and requests a retry delay of %v", f.retryAfter.Round(time.Second))
	}
	if message := truncatedWordPattern.ReplaceAllString(textutil.FormatPreview(f.message, maxMessageLength), "…"); message != "" {
		sentence += ": " + strings.TrimSuffix(message, ".")
	}
	code := errorcode.Unavailable
	switch f.kind {
	case errorContextOverflow:
		code = errorcode.LimitExceeded
	case errorPermanent:
		code = errorcode.FailedPrecondition
	}
	return apperror.New(code, "%s.", sentence)
}

var (
	overflowPattern = regexp.MustCompile(`(?i)context.length.exceeded|maximum context length|exceeds the context window|input token count|` +
		`reduce the length|context window exceeds limit|exceeded model token limit|exceeds the available context size|` +
		`prompt is too long|maximum prompt length|range of input length`)
	billingPattern        = regexp.MustCompile(`(?i)insufficient.(quota|balance)|billing_(error|hard_limit|not_active)`)
	authenticationPattern = regexp.MustCompile(`(?i)invalid.api.key|api key not valid|authentication_error`)
	transientPattern      = regexp.MustCompile(`(?i)rate.limit|overloaded|server_error|unavailable|timeout`)
	invalidPattern        = regexp.MustCompile(`(?i)invalid_|content_filter|_policy`)
)

// parseProviderError parses body, which is an HTTP error body or, if status is 0, an error inside a stream.
func parseProviderError(status int, body string) *callError {
	f := &callError{statusCode: status, message: body, body: body}
	if gjson.Valid(body) {
		root := gjson.Parse(body)
		if root.IsArray() {
			root = root.Get("0")
		}
		f.message = cmp.Or(findFirstString(root, "error.message", "error", "message", "base_resp.status_msg", "detail"), body)
		if upstream := root.Get("error.metadata.raw").String(); upstream != "" {
			f.message += " (" + upstream + ")"
		}
		for _, path := range []string{"error.status_code", "error.status", "error.code", "code"} {
			if code := int(root.Get(path).Int()); f.statusCode == 0 && code >= 400 && code < 600 {
				f.statusCode = code
			}
		}
	}
	f.kind, f.summary = classifyError(f.statusCode, body)
	return f
}

func classifyError(status int, body string) (kind errorKind, summary string) {
	switch {
	case status == http.StatusPaymentRequired || billingPattern.MatchString(body):
		return errorPermanent, "is out of credit or quota"
	case status == http.StatusTooManyRequests:
		return errorTransient, "is rate-limited (HTTP 429)"
	case status == http.StatusRequestEntityTooLarge || overflowPattern.MatchString(body):
		return errorContextOverflow, "rejected the conversation, which exceeds its context window"
	case status == http.StatusUnauthorized || authenticationPattern.MatchString(body):
		return errorPermanent, "rejected the API key (check OPENAI_API_KEY, or api_key in config.yaml)"
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		return errorPermanent, fmt.Sprintf("was not found (HTTP %d; check the model's name, and the base URL, which usually ends in /v1)", status)
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || status == http.StatusConflict:
		return errorTransient, fmt.Sprintf("failed (HTTP %d)", status)
	case status != 0:
		return errorPermanent, fmt.Sprintf("refused the request (HTTP %d)", status)
	case transientPattern.MatchString(body):
		return errorTransient, "failed"
	case invalidPattern.MatchString(body):
		return errorPermanent, "refused the request"
	default:
		return errorProtocol, "failed"
	}
}

// extractError returns the error in chunk, or nil.
func extractError(chunk gjson.Result) *callError {
	errorField := chunk.Get("error")
	if errorField.Str != "" || errorField.IsObject() && len(errorField.Map()) > 0 || chunk.Get("0.error").Exists() ||
		chunk.Get("base_resp.status_code").Int() != 0 || findFirstString(chunk, "type", "object") == "error" {
		return parseProviderError(0, chunk.Raw)
	}
	return nil
}

// findFirstString returns the first non-empty string at one of paths in root.
func findFirstString(root gjson.Result, paths ...string) string {
	for _, path := range paths {
		if text := root.Get(path).Str; text != "" {
			return text
		}
	}
	return ""
}

func parseRetryAfter(header http.Header) time.Duration {
	if delay, err := time.ParseDuration(header.Get("Retry-After-Ms") + "ms"); err == nil {
		return delay
	}
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil {
		return time.Duration(min(seconds, 1e9) * float64(time.Second))
	}
	if index, err := http.ParseTime(value); err == nil {
		return time.Until(index)
	}
	return 0
}
