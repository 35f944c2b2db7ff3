package web

import (
	"net/url"
	"regexp"
	"strings"
)

func isHTTPURL(u *url.URL) bool { return (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" }

// CanonicalizeURL returns the same string for equivalent forms of address, without the fragment. It returns "" unless
// address is an HTTP or HTTPS URL.
func CanonicalizeURL(address string) string {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || !isHTTPURL(u) {
		return ""
	}
	u.Host = strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	u.Fragment, u.RawPath, u.Path = "", "", strings.TrimSuffix(u.Path, "/")
	if query, err := url.PathUnescape(u.RawQuery); err == nil {
		u.RawQuery = query
	}
	return u.String()
}

// urlPattern matches a URL in text, up to whitespace, a quote or CJK punctuation.
var urlPattern = regexp.MustCompile("(?i)https?://[^\\s<>\"`\\x{2018}-\\x{201F}\\x{2026}\\x{3000}-\\x{303F}\\x{FF00}-\\x{FFEF}]+")

// FindURLs returns the URLs in prose or Markdown, each without the punctuation after it.
func FindURLs(text string) []string {
	var urls []string
	for _, match := range urlPattern.FindAllString(strings.ReplaceAll(text, "](", "] ("), -1) {
		urls = append(urls, strings.TrimRight(trimAtUnmatchedBracket(match), ".,;:!?*'|"))
	}
	return urls
}

func trimAtUnmatchedBracket(text string) string {
	depth := 0
	for i, r := range text {
		switch r {
		case '(', '[':
			depth++
		case ')', ']':
			if depth--; depth < 0 {
				return text[:i]
			}
		}
	}
	return text
}

// ListURLCandidates returns rawURL and, if it contains non-ASCII characters, its ASCII prefix, because Chinese text can
// follow a URL without a space.
func ListURLCandidates(rawURL string) []string {
	if end := strings.IndexFunc(rawURL, func(r rune) bool { return r > '~' }); end > 0 {
		return []string{rawURL, strings.TrimRight(rawURL[:end], ".,;:!?")}
	}
	return []string{rawURL}
}
