package redact

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A secretFormat describes a type of secret that is identified by a public prefix.
type secretFormat struct {
	prefix string
	// bodyClass is the set of bytes in the secret after prefix.
	bodyClass    byteClass
	minBodyBytes int
	// excludedPredecessors lists the preceding letters that make prefix part of a word, as in "task-".
	excludedPredecessors string
	// occursInProse is true if prefix also occurs in natural language. A body that matches isNaturalLanguage is then not
	// masked.
	occursInProse bool
	// isLabel is true if prefix names the secret and is not part of it. A label is not masked.
	isLabel bool
	// name is set if prefix ends the name of an assignment. The other fields are then unused.
	name nameKind
}

var secretFormats = slices.Concat(
	// OpenAI and the many providers that copy its format; Stripe.
	expandPrefixes(secretFormat{bodyClass: classKey, minBodyBytes: 16, occursInProse: true, excludedPredecessors: "aeiou"},
		"sk-", "sk_live_", "sk_test_", "rk_live_", "rk_test_"),
	// OpenAI, Anthropic and OpenRouter prefixes that also match in the middle of a word.
	expandPrefixes(secretFormat{bodyClass: classKey, minBodyBytes: 16, occursInProse: true}, "sk-proj-", "sk-svcacct-", "sk-ant-", "sk-or-v1-"),
	// Squadwatch, GitHub, GitLab, Google, Slack, Stripe.
	expandPrefixes(secretFormat{bodyClass: classKey, minBodyBytes: 16, occursInProse: true},
		"sqw_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "AIza", "GOCSPX-",
		"xoxa-", "xoxb-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-1-", "whsec_"),
	// Hugging Face, npm, Groq, xAI, Perplexity, Replicate, Supabase, age, DigitalOcean, Shopify, Linear, Notion,
	// Pulumi, RubyGems, Netlify; Databricks.
	expandPrefixes(secretFormat{bodyClass: classAlnum, minBodyBytes: 30, occursInProse: true},
		"hf_", "api_org_", "npm_", "gsk_", "xai-", "pplx-", "r8_", "sbp_", "AGE-SECRET-KEY-1", "dop_v1_", "doo_v1_", "dor_v1_",
		"shpat_", "shpss_", "shpca_", "lin_api_", "ntn_", "pul-", "rubygems_", "nfp_"),
	expandPrefixes(secretFormat{bodyClass: classAlnum, minBodyBytes: 32, excludedPredecessors: "abcdefghijklmnopqrstuvwxyz"}, "dapi"),
	// PyPI, Tavily, Docker, Vault, Supabase, GitLab, Grafana, Postman, PlanetScale, LangSmith, Pinecone, NVIDIA, Doppler,
	// Tailscale, Brevo, Square, Figma.
	expandPrefixes(secretFormat{bodyClass: classKey, minBodyBytes: 20, occursInProse: true},
		"pypi-Ag", "tvly-", "dckr_pat_", "dckr_oat_", "hvs.", "hvb.", "hvr.", "sb_secret_", "glrt-", "gldt-", "glptt-", "glsa_", "PMAK-",
		"pscale_tkn_", "pscale_pw_", "lsv2_pt_", "lsv2_sk_", "pcsk_", "nvapi-", "dp.pt.", "tskey-", "xkeysib-", "sq0atp-", "figd_"),
	// SendGrid, Bedrock, Azure's client secrets, Sentry, Atlassian.
	expandPrefixes(secretFormat{bodyClass: classToken, minBodyBytes: 60, occursInProse: true}, "SG.", "ABSK", "bedrock-api-key-", "sntrys_", "sntryu_", "ATATT3"),
	expandPrefixes(secretFormat{bodyClass: classToken, minBodyBytes: 31}, "7Q~", "8Q~"),
	// Telegram, after the bot's id.
	expandPrefixes(secretFormat{bodyClass: classKey, minBodyBytes: 33, occursInProse: true}, ":AA"),
	// Google's access tokens; JWTs.
	expandPrefixes(secretFormat{bodyClass: classDottedKey, minBodyBytes: 20}, "ya29."),
	expandPrefixes(secretFormat{bodyClass: classDottedKey, minBodyBytes: 30, excludedPredecessors: "kKv"}, "eyJ"),
	// AWS.
	expandPrefixes(secretFormat{bodyClass: classUpperAlnum, minBodyBytes: 16}, "AKIA", "ASIA"),
	expandPrefixes(secretFormat{bodyClass: classBase64, minBodyBytes: 40, isLabel: true}, "secret_access_key", "SECRET_ACCESS_KEY", "SecretAccessKey"),
	// HTTP credentials; Slack's webhooks.
	expandPrefixes(secretFormat{bodyClass: classToken, minBodyBytes: 12, isLabel: true, occursInProse: true},
		"Bearer ", "bearer ", "BEARER ", "Authorization: Basic ", "authorization: Basic ", "hooks.slack.com/services/", "discord.com/api/webhooks/"),
	expandPrefixes(secretFormat{bodyClass: classPassword}, "://"),
	expandPrefixes(secretFormat{bodyClass: classPEM},
		"BEGIN PRIVATE KEY-----", "BEGIN RSA PRIVATE KEY-----", "BEGIN EC PRIVATE KEY-----", "BEGIN DSA PRIVATE KEY-----",
		"BEGIN OPENSSH PRIVATE KEY-----", "BEGIN ENCRYPTED PRIVATE KEY-----", "BEGIN PGP PRIVATE KEY BLOCK-----"),
)

func expandPrefixes(template secretFormat, prefixes ...string) []*secretFormat {
	formats := make([]*secretFormat, len(prefixes))
	for i, prefix := range prefixes {
		f := template
		f.prefix = prefix
		formats[i] = &f
	}
	return formats
}

func (f *secretFormat) continuesWord(before string) bool {
	return before != "" && strings.IndexByte(f.excludedPredecessors, before[len(before)-1]) >= 0 && !endsInEscape(before)
}

// maxSeparatorBytes is the maximum number of separator bytes between a label and its secret.
const maxSeparatorBytes = 8

func (s *textScan) matchKey(f *secretFormat, offset int) {
	maskStart, start := offset, offset+len(f.prefix)
	if f.isLabel {
		start += classSeparator.countPrefixBytes(s.text[start:min(start+maxSeparatorBytes, len(s.text))])
		maskStart = start
	}
	end := start + f.bodyClass.countPrefixBytes(s.text[start:])
	body := s.text[start:end]
	switch {
	case !s.canContinue(end):
		body = strings.TrimRight(body, ".")
		if len(body) >= f.minBodyBytes && (!f.occursInProse || !isNaturalLanguage(body)) {
			s.maskRange(maskStart, start+len(body))
		}
	case len(body) <= maxExposedBytes || f.mayBeWords(body):
		s.recordCandidate(offset)
	default:
		s.maskOpenSecret(offset, maskStart, openSecret{class: f.bodyClass})
	}
}

// isNaturalLanguage distinguishes a body such as "learn-compatible" or "YOUR_TOKEN_HERE" from random characters.
func isNaturalLanguage(body string) bool {
	const maxPhraseBytes, maxWordBytes, maxMixedWordBytes = 100, 15, 7
	const maxTransitions = 4
	if len(body) > maxPhraseBytes || countTransitions(body) > maxTransitions {
		return false
	}
	size, limit := 0, maxWordBytes
	for i := range len(body) {
		switch b := body[i]; {
		case b == '-' || b == '_' || b == '.' || b == '/':
			size, limit = 0, maxWordBytes
			continue
		case !classLetter.containsByte(b) || size > 0 && classUpperAlnum.containsByte(b):
			limit = maxMixedWordBytes
		}
		if size++; size > limit {
			return false
		}
	}
	return true
}

// countTransitions counts the positions in text where a letter and a digit meet, or upper case follows lower case.
func countTransitions(text string) (count int) {
	for i := 1; i < len(text); i++ {
		previous, current := rune(text[i-1]), rune(text[i])
		if unicode.IsLower(previous) && unicode.IsUpper(current) ||
			unicode.IsDigit(previous) && unicode.IsLetter(current) || unicode.IsLetter(previous) && unicode.IsDigit(current) {
			count++
		}
	}
	return count
}

// mayBeWords reports whether body, which is incomplete, is too much like lower-case words to be masked yet.
func (f *secretFormat) mayBeWords(body string) bool {
	return f.occursInProse && (f.isLabel || f.bodyClass == classAlnum || strings.ContainsAny(body, "-_")) &&
		strings.Trim(body, "abcdefghijklmnopqrstuvwxyz-_.") == "" && isNaturalLanguage(body)
}

// queryAfterPortPattern matches a port and the start of a query or fragment, in which an @ ends no password.
var queryAfterPortPattern = regexp.MustCompile(`^\d{2,5}[?#][\w.-]+=`)

// matchURLPassword finds the password in scheme://user:password@host.
func (s *textScan) matchURLPassword(f *secretFormat, offset int) {
	const maxUsernameBytes = 128
	colonOffset := offset + len(f.prefix)
	colonOffset += classUsername.countPrefixBytes(s.text[colonOffset:min(colonOffset+maxUsernameBytes, len(s.text))])
	if s.canContinue(colonOffset) {
		s.recordCandidate(offset)
	}
	if !strings.HasPrefix(s.text[colonOffset:], ":") {
		return
	}
	start := colonOffset + 1
	end := start + classPassword.countPrefixBytes(s.text[start:])
	passwordEnd := start
	for strings.HasPrefix(s.text[end:], "@") { // A password can contain an unescaped @.
		passwordEnd = end
		end += 1 + classPassword.countPrefixBytes(s.text[end+1:])
	}
	switch body := s.text[start:end]; {
	case passwordEnd > start && queryAfterPortPattern.MatchString(body):
	case passwordEnd > start:
		s.maskRange(start, passwordEnd)
	case !s.canContinue(end):
	case len(body) <= maxExposedBytes:
		s.recordCandidate(offset)
	case !hasPortPrefix(body):
		s.maskOpenSecret(offset, start, openSecret{class: classPassword})
	}
}

func hasPortPrefix(body string) bool {
	suffix := strings.TrimLeft(body, digits)
	size := len(body) - len(suffix)
	return size >= 2 && size <= 5 && strings.IndexByte(").,;'?#]}|*:", suffix[0]) >= 0
}

func (s *textScan) matchPEM(f *secretFormat, offset int) {
	start := offset + len(f.prefix)
	secret := openSecret{class: classPEM}
	size, hasKeyData := secret.consumePEM(s.text[start:])
	switch end := start + size; {
	case !s.canContinue(end):
		if hasKeyData {
			s.maskRange(start, end)
		}
	case !hasKeyData && (secret.runLength <= maxExposedBytes || isNaturalLanguage(s.text[end-secret.runLength:])):
		s.recordCandidate(offset)
	default:
		s.maskOpenSecret(offset, start, secret)
	}
}

// consumePEM returns the length of the PEM body at the start of text, and whether it contains a line of key data. It
// skips diff, listing and JSON syntax between lines. The body ends at its footer, or maxGapBytes after its last line.
func (r *openSecret) consumePEM(text string) (size int, hasKeyData bool) {
	const minLineBytes, maxGapBytes = 32, 160
	for i := range len(text) {
		switch b := text[i]; {
		case b == '-' && r.runLength < 0:
			return max(0, i-1), hasKeyData
		case b == '-':
			r.runLength = -1
		case classBase64.containsByte(b):
			r.runLength = max(r.runLength, 0) + 1
		default:
			r.runLength = 0
			if r.byteCount > maxGapBytes && b&0xC0 != 0x80 { // Only at a UTF-8 rune boundary.
				return i, hasKeyData
			}
		}
		if r.byteCount++; r.runLength >= minLineBytes {
			r.byteCount, hasKeyData = 0, true
		}
	}
	return len(text), hasKeyData
}
