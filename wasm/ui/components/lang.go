package components

import (
	"fmt"
	"maps"
)

// A Lang is a language of the interface, by its BCP 47 tag. The zero value reads as English.
type Lang string

// The languages.
const (
	English Lang = "en"
	Chinese Lang = "zh-CN"
)

// chineseTranslations is written only while packages initialise, so concurrent prerenders may read it.
var chineseTranslations = map[string]string{}

// AddChinese registers a package's translations, keyed by their English. Call it from init.
func AddChinese(translations map[string]string) { maps.Copy(chineseTranslations, translations) }

// T translates English text.
func (l Lang) T(english string) string {
	if translated, known := chineseTranslations[english]; known && l == Chinese {
		return translated
	}
	return english
}

// F translates a format and fills it in.
func (l Lang) F(english string, args ...any) string { return fmt.Sprintf(l.T(english), args...) }

// N formats a count, as in N(3, "%d member", "%d members"). Only the plural needs a translation.
func (l Lang) N(count int, one, many string) string {
	if count == 1 && l != Chinese {
		return fmt.Sprintf(one, count)
	}
	return l.F(many, count)
}
