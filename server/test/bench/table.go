package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// sprintf groups the digits of numbers.
var sprintf = message.NewPrinter(language.English).Sprintf

// A target bounds a ratio, or else a figure. The zero value is none.
type target struct {
	text  string
	isMet func(float64) bool
}

func atMost(bound float64) target {
	return target{fmt.Sprintf("≤ %.4g", bound), func(v float64) bool { return v <= bound }}
}

func atLeast(bound float64) target {
	return target{fmt.Sprintf("≥ %.4g", bound), func(v float64) bool { return v >= bound }}
}

func (t target) formatResult(v float64) string {
	switch {
	case t.isMet == nil:
		return ""
	case t.isMet(v):
		return "met"
	default:
		return "**missed**"
	}
}

// A table collects the results as Markdown.
type table struct{ rows strings.Builder }

func (t *table) addRow(cells ...string) {
	t.rows.WriteString("| " + strings.Join(cells, " | ") + " |\n")
}

// addMeasurement adds a measurement without a baseline.
func (t *table) addMeasurement(work, unit string, value float64, expected target) {
	if expected.text != "" {
		expected.text += " " + unit
	}
	t.addRow(work, formatQuantity(value, unit), "", "", expected.text, expected.formatResult(value))
}

// addRatio adds a figure beside the one that its target refers to. A base that is not positive gives no verdict.
func (t *table) addRatio(work, unit string, value float64, baseName string, base float64, expected target) {
	if base <= 0 || value <= 0 {
		t.addRow(work, formatQuantity(value, unit), "", "", expected.text, "not compared")
		return
	}
	t.addRow(work, formatQuantity(value, unit), baseName+": "+formatQuantity(base, unit), fmt.Sprintf("%.2f", value/base), expected.text, expected.formatResult(value/base))
}

func (t *table) addFailure(scenario string) { t.addRow(scenario, "", "", "", "", "**failed**") }

func (t *table) String() string {
	return "| Work | Squadwatch | Compared with | Ratio | Target | Result |\n|---|--:|--:|--:|---|---|\n" + t.rows.String()
}

// formatQuantity shows about three digits.
func formatQuantity(value float64, unit string) string {
	switch {
	case value >= 100 || value == math.Trunc(value):
		return sprintf("%.0f %s", value, unit)
	case value >= 10:
		return sprintf("%.1f %s", value, unit)
	default:
		return sprintf("%.2f %s", value, unit)
	}
}

func toMilliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

func toMicroseconds(d time.Duration) float64 { return d.Seconds() * 1e6 }

// getPercentile returns the nearest rank in milliseconds, or 0 without samples. It sorts them.
func getPercentile(samples []time.Duration, p int) float64 {
	if len(samples) == 0 {
		return 0
	}
	slices.Sort(samples)
	return toMilliseconds(samples[(len(samples)*p+99)/100-1])
}
