package redact

import (
	"regexp"
	"slices"
	"strings"
)

// A nameKind says what the last word of a name implies about the value that is assigned to it.
type nameKind uint8

const (
	notName nameKind = iota
	// passwordName has a secret value, even if that is an ordinary word.
	passwordName
	// tokenName also names things that are not secret, so its value must look generated, unless the name is in upper case.
	tokenName
	// authorizationName has a scheme before a value like tokenName's.
	authorizationName
	cookieName
	// userOption is curl's option, whose value is user:password.
	userOption
)

var nameFormats = slices.Concat(
	expandNames(passwordName, "password", "passwd", "passphrase", "secret", "_pass", "_pwd", "api_key", "api-key", "apikey"),
	expandNames(tokenName, "token", "credential", "credentials", "_auth", "secret_key", "access_key", "private_key", "master_key", "-key"),
	expandNames(authorizationName, "authorization"),
	expandNames(cookieName, "cookie"),
	expandPrefixes(secretFormat{name: passwordName}, "Pwd", ";pwd", ";PWD", "apiKey", "ApiKey", "APIKey", "Api-Key", "API-Key"),
	expandPrefixes(secretFormat{name: tokenName},
		"_KEY", "-Key", "AccountKey", "AccessKey", "accessKey", "SecretKey", "secretKey", "PrivateKey", "privateKey", "&sig", "?key", "&key", `"auth`),
	expandPrefixes(secretFormat{name: userOption}, " -u ", "--user "),
)

// expandNames returns the formats of names in lower, upper and title case.
func expandNames(kind nameKind, names ...string) (formats []*secretFormat) {
	for _, name := range names {
		spellings := slices.Compact([]string{name, strings.ToUpper(name[:1]) + name[1:], strings.ToUpper(name)})
		formats = append(formats, expandPrefixes(secretFormat{name: kind}, spellings...)...)
	}
	return formats
}

const (
	// maxValueBytes bounds the scan of one value, so that a text of many names takes linear time.
	maxValueBytes = 4096
	// maxUndecidedValueBytes is the length up to which an incomplete value that may be a reference is left unmasked.
	maxUndecidedValueBytes = 48
)

var (
	// separatorPattern matches what lies between a name and its value. Its groups are the operator with its spaces, and the opening quote.
	separatorPattern = regexp.MustCompile(`^(?:\\?["'])?\]?([ \t]{0,24}(?:=>|:=|=|:)[ \t]{0,24})(\\?["']|)`)
	// partialSeparatorPattern matches a text that ends before the value has begun.
	partialSeparatorPattern = regexp.MustCompile(`^\\?["']?\]?[ \t]{0,24}(?:(?:=>|:=|=|:)[ \t]{0,24}\\?["']?)?$`)
	schemePattern           = regexp.MustCompile(`^[A-Za-z-]{3,12} `)
	cookiePattern           = regexp.MustCompile(`^[\w.-]{1,64}=`)
	// nextParameterPattern matches the start of a query's or a connection string's next field.
	nextParameterPattern = regexp.MustCompile(`[&;](?:[A-Za-z][\w-]*=|$)|;[A-Z][a-z]+$`)
	// placeholderPattern matches a value that refers to a secret or stands for one.
	placeholderPattern = regexp.MustCompile(`^(?:\$[{(A-Za-z_]|\$\d$|\$$|[{<%\[(` + "`" + `]|-----|[\w-]*\.\.|-?0x[0-9a-f]{1,8}$|[A-Z]+(?:_[A-Z]+)+$|[*xX•]+$|(?i:your|true$|false$|null$|nil$|none$|undefined$))`)
	// expressionPattern matches the start of an unquoted value that is code: a call, an index, a member, a literal of a type, or a pointer.
	expressionPattern = regexp.MustCompile(`^[&*!]?[A-Za-z_]\w*(?:[(\[{<]|(?:\.|::|->)[A-Za-z_(]+(?:$|[(\[{.]|[A-Za-z_]\d*$))|^[&*!][A-Za-z_.]+$|^[=:>|]|^[.~]?/[a-z]+/`)
	typeNamePattern   = regexp.MustCompile(`(?i)^(?:str|string|bytes|bool|boolean|int|number|any|required|optional|write|read)$|password|secret$|token|key$`)
)

// An assignment is a value and the syntax before it.
type assignment struct {
	format *secretFormat
	// operator includes the spaces around it. quote is empty for an unquoted value.
	operator, quote string
	// valueStart is an offset in the scanned text.
	valueStart int
	// hasCookieName is set if "name=" precedes the value.
	hasCookieName bool
}

// matchName masks the literal value that is assigned to the name that ends with f.prefix at offset.
func (s *textScan) matchName(f *secretFormat, offset int) {
	nameEnd := offset + len(f.prefix)
	if f.name == userOption {
		s.matchUserOption(offset, nameEnd)
		return
	}
	suffix := s.text[nameEnd:]
	if suffix != "" && !strings.Contains("\\\"'] \t=:", suffix[:1]) {
		return
	}
	if !s.isFinal && partialSeparatorPattern.MatchString(suffix) {
		s.recordCandidate(offset)
		return
	}
	groups := separatorPattern.FindStringSubmatch(suffix)
	if groups == nil {
		return
	}
	a := assignment{format: f, operator: groups[1], quote: groups[2], valueStart: nameEnd + len(groups[0])}
	valueClass := s.skipPublicPart(&a)
	end := s.findValueEnd(a, valueClass)
	value, isOpen := s.text[a.valueStart:end], s.canContinue(end)
	if !isOpen && valueClass == classUnquoted {
		value = trimUnquotedValue(value)
	}
	isSecret := a.isSecretValue(value, s.text[a.valueStart+len(value):], isOpen)
	switch {
	case !isOpen && isSecret:
		s.maskAssignment(offset, a.valueStart, a.valueStart+len(value), end+max(0, len(a.quote)-1))
	case !isOpen:
	case isSecret && len(value) > maxExposedBytes:
		s.maskOpenSecret(offset, a.valueStart, openSecret{class: valueClass})
	case len(value) <= maxUndecidedValueBytes:
		s.recordCandidate(offset)
	}
}

// maskAssignment masks a value. It was recognized by the text from nameStart to terminatorOffset, inclusive.
func (s *textScan) maskAssignment(nameStart, valueStart, valueEnd, terminatorOffset int) {
	s.maskRange(valueStart, valueEnd)
	s.matches = append(s.matches, maskSpan{nameStart, terminatorOffset + 1})
}

// skipPublicPart moves a.valueStart past a scheme or a cookie's name, and returns the class of the value's bytes.
func (s *textScan) skipPublicPart(a *assignment) byteClass {
	switch suffix := s.text[a.valueStart:]; {
	case a.format.name == authorizationName:
		a.valueStart, a.quote = a.valueStart+len(schemePattern.FindString(suffix)), ""
		return classUnquoted
	case a.format.name == cookieName && cookiePattern.MatchString(suffix):
		a.valueStart, a.quote, a.hasCookieName = a.valueStart+len(cookiePattern.FindString(suffix)), "", true
		return classHeaderValue
	case a.quote == "":
		return classUnquoted
	case strings.HasSuffix(a.quote, `'`):
		return classSingleQuoted
	default:
		return classDoubleQuoted
	}
}

func (s *textScan) findValueEnd(a assignment, valueClass byteClass) int {
	limit, end := min(len(s.text), a.valueStart+maxValueBytes), a.valueStart
	for {
		end += valueClass.countPrefixBytes(s.text[end:limit])
		isEscapedQuote := a.quote != "" && end < limit && end > a.valueStart && s.text[end] != '\n' && s.text[end-1] == '\\'
		switch {
		case isEscapedQuote && a.quote[0] == '\\':
			return end - 1
		case isEscapedQuote && s.text[end-2] != '\\':
			end++
		default:
			return end
		}
	}
}

// trimUnquotedValue removes the following fields and punctuation from value.
func trimUnquotedValue(value string) string {
	if span := nextParameterPattern.FindStringIndex(value); span != nil {
		value = value[:span[0]]
	}
	return strings.TrimRight(value, ",.)]}")
}

// isSecretValue reports whether value, which following comes after, is a literal secret. With isOpen, value may be incomplete.
func (a assignment) isSecretValue(value, following string, isOpen bool) bool {
	const minPasswordBytes, minTokenBytes = 4, 8
	if len(value) < minPasswordBytes || placeholderPattern.MatchString(value) {
		return false
	}
	isUpperCase := a.format.prefix == strings.ToUpper(a.format.prefix)
	isVariable := isUpperCase && a.operator == "="
	isGenerated := len(value) >= minTokenBytes && isGeneratedText(value)
	if a.quote != "" {
		// In `print("password: ", value)` the quote ends a string.
		isString := strings.IndexByte(" ,)+;.", value[0]) < 0 && (isOpen || strings.HasPrefix(following, a.quote))
		return isString && (isGenerated || isVariable || a.format.name == passwordName && strings.Count(value, " ") < 5)
	}
	switch {
	case a.hasCookieName:
		return true
	case strings.Contains(a.operator, ":=") || expressionPattern.MatchString(value) && !isVariable:
		return false
	case isVariable:
		return a.format.name == passwordName || len(value) >= minTokenBytes
	case isGenerated:
		return true
	case a.format.name != passwordName || typeNamePattern.MatchString(value):
		return false
	case strings.ContainsAny(value, digits+"!@#$%^&*+") || len(value) >= 20 && countTransitions(value) >= 3:
		return true
	}
	// A word is a literal in a query, a connection string or YAML, and otherwise an identifier or prose.
	isArgument := strings.HasPrefix(following, ",") || strings.HasPrefix(following, ")")
	endsLine := following == "" || following[0] == '\n' || following[0] == '\r' || strings.HasPrefix(following, `\n`)
	return !isOpen && (a.operator == "=" && !isArgument || a.operator == ": " && endsLine)
}

// isGeneratedText reports whether value, which has no spaces, looks like a token instead of words or an identifier.
func isGeneratedText(value string) bool {
	const minTransitionsWithoutDigits = 8
	if strings.Contains(value, " ") || isNaturalLanguage(value) {
		return false
	}
	transitionCount := countTransitions(value)
	return strings.ContainsAny(value, digits) && (transitionCount*5 >= len(value) || transitionCount <= 1 || len(value) >= 20 && transitionCount >= 4) ||
		transitionCount*4 >= len(value) && transitionCount >= min(minTransitionsWithoutDigits, len(value)/3)
}

// matchUserOption masks the password in "-u user:password". start is the offset after the option.
func (s *textScan) matchUserOption(offset, start int) {
	const maxUsernameBytes = 128
	if strings.HasPrefix(s.text[start:], `"`) || strings.HasPrefix(s.text[start:], `'`) {
		start++
	}
	colonOffset := start + classUsername.countPrefixBytes(s.text[start:min(start+maxUsernameBytes, len(s.text))])
	if s.canContinue(colonOffset) {
		s.recordCandidate(offset)
	}
	if !strings.HasPrefix(s.text[colonOffset:], ":") || !classLetter.containsByte(s.text[start]) {
		return
	}
	end := s.findValueEnd(assignment{valueStart: colonOffset + 1}, classUnquoted)
	switch password := s.text[colonOffset+1 : end]; {
	case s.canContinue(end) && len(password) <= maxExposedBytes:
		s.recordCandidate(offset)
	case password == "" || password == s.text[start:colonOffset] || strings.HasPrefix(password, "//") || placeholderPattern.MatchString(password):
	case s.canContinue(end):
		s.maskOpenSecret(offset, colonOffset+1, openSecret{class: classUnquoted})
	default:
		s.maskAssignment(offset, colonOffset+1, end, end)
	}
}
