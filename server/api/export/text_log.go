package export

import (
	"cmp"
	"context"
	"strings"

	"squadwatch/server/platform/safetext"
	"squadwatch/shared/fold"
)

// writeLog writes a timestamped header line for each item. The item's text is indented, so it cannot forge a header.
func (x *exporter) writeLog(ctx context.Context) error {
	memberID := ""
	if x.member != nil {
		memberID = x.member.ID
	}
	return x.forEachItem(ctx, memberID, func(item fold.Item) {
		x.writeText(item.StartedAt.Format("2006-01-02T15:04:05.000Z07:00"), " [", safetext.SanitizeLine(item.Member), "] ", safetext.SanitizeLine(x.formatItemLabel(&item)), "\n")
		if item.Tool == nil {
			x.writeIndented("    ", item.Text)
			return
		}
		x.writeIndented("  > ", item.Tool.Input)
		x.writeIndented("    ", cmp.Or(item.Tool.Output, item.Text))
	})
}

func (x *exporter) writeIndented(prefix, text string) {
	for line := range strings.Lines(text) {
		x.writeText(prefix, strings.TrimSuffix(line, "\n"), "\n")
	}
}
