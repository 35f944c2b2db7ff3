package redact

import (
	"strings"
	"unicode/utf8"
)

// A byteClass is a set of bytes. The numeric values are part of stored states and must not change. If two secrets
// overlap, the class with the higher value determines where they end.
type byteClass uint8

const (
	classNone byteClass = iota
	classLetter
	classUpperAlnum
	classKey
	classDottedKey
	classToken
	classPassword
	classUsername
	classSeparator
	classBase64
	// classCounted and classPEM have no members: openSecret.consumeText finds their end by length or by PEM syntax.
	classCounted
	classPEM
	classAlnum
	// These are the bytes of an assigned value.
	classUnquoted
	classHeaderValue
	classSingleQuoted
	classDoubleQuoted
	classCount
)

var classMembers = func() (table [classCount][256]bool) {
	const (
		upper = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
		lower = "abcdefghijklmnopqrstuvwxyz"
		alnum = upper + lower + digits
	)
	for c, set := range map[byteClass]string{
		classLetter:     upper + lower,
		classUpperAlnum: upper + digits,
		classAlnum:      alnum,
		classKey:        alnum + "-_",
		classDottedKey:  alnum + "-_.",
		classToken:      alnum + "-_.~+/=",
		classPassword:   alnum + "-_.~+=!$%&'()*,;:^|[]{}#?",
		classUsername:   alnum + "-_.~+=!$%&*@",
		classSeparator:  " \t=:\"'\\",
		classBase64:     alnum + "+/=",
	} {
		for i := range len(set) {
			table[c][set[i]] = true
		}
	}
	for c, excluded := range map[byteClass]string{
		classUnquoted: " \t\r\n\"'`\\\x1b", classHeaderValue: "\r\n\"'\\", classSingleQuoted: "\n'", classDoubleQuoted: "\n\"",
	} {
		for b := range 256 {
			// Text in a script without spaces can follow an unquoted value directly.
			table[c][b] = strings.IndexByte(excluded, byte(b)) < 0 && (c != classUnquoted || b < utf8.RuneSelf)
		}
	}
	return table
}()

const digits = "0123456789"

func (c byteClass) containsByte(b byte) bool { return classMembers[c][b] }

// countPrefixBytes returns the length of the longest prefix of text whose bytes are all in c.
func (c byteClass) countPrefixBytes(text string) int {
	size := 0
	for size < len(text) && c.containsByte(text[size]) {
		size++
	}
	return size
}
