package document

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"squadwatch/shared/event"
)

// numbering computes the list labels that Word displays before paragraphs but does not store, such as "Article 12" and
// "第十二条". It is decoded from both numbering.xml and styles.xml.
type numbering struct {
	Definitions []struct {
		ID     string      `xml:"abstractNumId,attr"`
		Levels []listLevel `xml:"lvl"`
		// A definition with a LinkedStyle takes its levels from the definition with that DefinedStyle.
		DefinedStyle valueElement `xml:"styleLink"`
		LinkedStyle  valueElement `xml:"numStyleLink"`
	} `xml:"abstractNum"`
	Lists []struct {
		ID         string       `xml:"numId,attr"`
		Definition valueElement `xml:"abstractNumId"`
		Overrides  []struct {
			Level int           `xml:"ilvl,attr"`
			Start *valueElement `xml:"startOverride"`
		} `xml:"lvlOverride"`
	} `xml:"num"`
	Styles []struct {
		ID         string              `xml:"styleId,attr"`
		Base       valueElement        `xml:"basedOn"`
		Properties paragraphProperties `xml:"pPr"`
	} `xml:"style"`

	lists  map[string]*listInstance
	styles map[string]paragraphProperties
}

type valueElement struct {
	Val string `xml:"val,attr"`
}

func (v valueElement) parseNumber() int {
	n, _ := strconv.ParseUint(v.Val, 10, 16) // Word also treats an invalid number as 0.
	return int(n)
}

// isEnabled reports whether the boolean element v is present and true.
func (v *valueElement) isEnabled() bool {
	return v != nil && v.Val != "0" && v.Val != "false" && v.Val != "off"
}

type listLevel struct {
	// LegalNumbering formats the parent levels as decimals, as in "Section 2.01" under "Article II".
	LegalNumbering *valueElement `xml:"isLgl"`
	Start          valueElement  `xml:"start"`
	Format         valueElement  `xml:"numFmt"`
	Pattern        valueElement  `xml:"lvlText"`
}

type paragraphProperties struct {
	Style       valueElement  `xml:"pStyle"`
	ListID      valueElement  `xml:"numPr>numId"`
	ListLevel   valueElement  `xml:"numPr>ilvl"`
	BreakBefore *valueElement `xml:"pageBreakBefore"`
	Section     *section      `xml:"sectPr"`
	// Deleted and Moved are tracked changes that remove the paragraph.
	Deleted *valueElement `xml:"rPr>del"`
	Moved   *valueElement `xml:"rPr>moveFrom"`
}

const maxListDepth = 9

// A listCounter is shared by the lists of one definition, which continue each other's numbering.
type listCounter struct {
	levels []listLevel
	// levelCounts holds the number of labels generated at each level since its start value.
	levelCounts [maxListDepth]int
}

type listInstance struct {
	*listCounter
	// startOverrides maps a level to the number at which this list restarts it.
	startOverrides map[int]int
}

func (n *numbering) buildIndex() {
	n.lists, n.styles = map[string]*listInstance{}, map[string]paragraphProperties{}
	counters, byStyle := map[string]*listCounter{}, map[string]*listCounter{}
	for _, definition := range n.Definitions {
		counters[definition.ID] = &listCounter{levels: definition.Levels[:min(len(definition.Levels), maxListDepth)]}
		if style := definition.DefinedStyle.Val; style != "" {
			byStyle[style] = counters[definition.ID]
		}
	}
	for _, definition := range n.Definitions {
		counters[definition.ID] = cmp.Or(byStyle[definition.LinkedStyle.Val], counters[definition.ID])
	}
	for _, l := range n.Lists {
		if shared := counters[l.Definition.Val]; shared != nil {
			n.lists[l.ID] = &listInstance{shared, map[int]int{}}
			for _, override := range l.Overrides {
				if override.Start != nil {
					n.lists[l.ID].startOverrides[override.Level] = override.Start.parseNumber()
				}
			}
		}
	}
	for _, style := range n.Styles {
		style.Properties.Style = style.Base
		n.styles[style.ID] = style.Properties
	}
}

// resolveStyle fills the unset properties of p from its style and that style's ancestors.
func (n *numbering) resolveStyle(p paragraphProperties) paragraphProperties {
	if n.lists == nil {
		n.buildIndex()
	}
	const maxInheritanceDepth = 16
	for i := 0; i < maxInheritanceDepth && p.Style.Val != ""; i++ {
		style := n.styles[p.Style.Val]
		p.Style, p.BreakBefore = style.Style, cmp.Or(p.BreakBefore, style.BreakBefore)
		p.ListID, p.ListLevel = cmp.Or(p.ListID, style.ListID), cmp.Or(p.ListLevel, style.ListLevel)
	}
	return p
}

// generateLabel advances the list counter for p, a result of resolveStyle, and returns its label, or "" if it is not in
// a list.
func (n *numbering) generateLabel(p paragraphProperties) string {
	l, depth := n.lists[p.ListID.Val], p.ListLevel.parseNumber()
	if l == nil || depth >= len(l.levels) {
		return ""
	}
	if start, ok := l.startOverrides[depth]; ok {
		l.levelCounts[depth] = start - l.levels[depth].Start.parseNumber()
		delete(l.startOverrides, depth)
	}
	l.levelCounts[depth]++
	clear(l.levelCounts[depth+1:])
	if l.levels[depth].Format.Val == "bullet" {
		return "- "
	}
	const maxPatternBytes = 100
	label := event.TruncateEnd(l.levels[depth].Pattern.Val, maxPatternBytes)
	for i, level := range l.levels[:depth+1] {
		count := l.levelCounts[i]
		if count == 0 && i < depth {
			count = 1
		}
		if i < depth && l.levels[depth].LegalNumbering.isEnabled() {
			level.Format.Val = "decimal"
		}
		label = strings.Replace(label, "%"+strconv.Itoa(i+1), formatNumeral(level.Start.parseNumber()+count-1, level.Format.Val), 1)
	}
	return label + " "
}

func formatNumeral(n int, format string) string {
	if n < 1 || n > 999 {
		return strconv.Itoa(n)
	}
	switch format {
	case "none":
		return ""
	case "decimalZero":
		return fmt.Sprintf("%02d", n)
	case "lowerLetter":
		return strings.Repeat(string(rune('a'+(n-1)%26)), 1+(n-1)/26)
	case "upperLetter":
		return strings.ToUpper(formatNumeral(n, "lowerLetter"))
	case "lowerRoman":
		return strings.ToLower(formatRoman(n))
	case "upperRoman":
		return formatRoman(n)
	case "chineseCounting", "chineseCountingThousand", "japaneseCounting", "taiwaneseCounting", "taiwaneseCountingThousand":
		return formatChinese(n)
	default:
		return strconv.Itoa(n)
	}
}

func formatRoman(n int) string {
	units := [...]string{"", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"}
	return strings.NewReplacer("I", "C", "V", "D", "X", "M").Replace(units[n/100]) +
		strings.NewReplacer("I", "X", "V", "L", "X", "C").Replace(units[n/10%10]) + units[n%10]
}

func formatChinese(n int) string {
	digits := [...]string{"", "一", "二", "三", "四", "五", "六", "七", "八", "九"}
	hundreds, tens, units := digits[n/100], digits[n/10%10], digits[n%10]
	switch {
	case n < 10:
		return units
	case n < 20:
		return "十" + units
	case n < 100:
		return tens + "十" + units
	case tens != "":
		return hundreds + "百" + tens + "十" + units
	case units != "":
		return hundreds + "百零" + units
	default:
		return hundreds + "百"
	}
}
