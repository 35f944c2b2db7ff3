package runpage

import (
	"slices"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/runpage/viewmodel"
)

// streamView renders a member's lane as blocks.
type streamView struct {
	state  *pageState
	loader interface{ requestEarlierItems(memberID string) }
}

// A streamRenderer renders the blocks of one member.
type streamRenderer interface {
	renderStream(m *fold.Member) app.UI
}

// go-app matches children by index and has no keys. Blocks are therefore grouped in chunks, and trimmed items are
// replaced by placeholders that preserve the indexes of the others. At maxPlaceholders, the lane is remounted without
// them.
const (
	chunkSize       = 16
	maxPlaceholders = 128 * chunkSize
)

// renderStream renders the blocks of m's lane.
func (v *streamView) renderStream(m *fold.Member) app.UI {
	lane, id := v.state.visibleModel.Lane(m.ID), m.ID
	placeholders := lane.DroppedCount % maxPlaceholders
	chunks := renderPlaceholders(placeholders / chunkSize)
	for chunkIndex := len(chunks); chunkIndex*chunkSize < placeholders+len(lane.Items); chunkIndex++ {
		chunk := &region{Name: id, Version: v.state.version, render: func() app.UI { return v.renderChunk(id, chunkIndex) }}
		start, end := computeChunkBounds(lane, chunkIndex)
		for _, item := range lane.Items[max(0, start):end] {
			chunk.Seq = max(chunk.Seq, item.LastSeq)
		}
		chunks = append(chunks, chunk)
	}

	// The item of location.ItemKey can precede the loaded window.
	referencedItem := v.state.visibleModel.Item(v.state.location.ItemKey)
	return app.Div().Class("stream").Body(
		renderIf(referencedItem != nil && referencedItem.Member == id && !v.state.visibleModel.IsListed(referencedItem), func() app.UI {
			return &blockView{Context: v.buildBlockContext(), Block: v.buildBlock(referencedItem)}
		}),
		renderIf(lane.HasEarlier && len(lane.Items) > 0, func() app.UI {
			return v.state.newStaticRegion("earlier:"+id, func() app.UI { return v.renderLoadEarlier(id) })
		}),
		renderIf(len(lane.Items) == 0, func() app.UI { return v.renderEmptyStream(m, lane.HasEarlier) }),
		app.Div().Body(chunks...),
	)
}

// computeChunkBounds returns the range of lane.Items in chunk chunkIndex. Negative indexes are trimmed items.
func computeChunkBounds(lane *viewmodel.Lane, chunkIndex int) (start, end int) {
	start = chunkIndex*chunkSize - lane.DroppedCount%maxPlaceholders
	return start, min(start+chunkSize, len(lane.Items))
}

func (v *streamView) renderChunk(memberID string, chunkIndex int) app.UI {
	lane := v.state.visibleModel.Lane(memberID)
	start, end := computeChunkBounds(lane, chunkIndex)
	blocks := renderPlaceholders(max(0, -start))
	for i := max(0, start); i < end; i++ {
		b := v.buildBlock(lane.Items[i])
		if i == 0 || lane.Items[i-1].StepID != b.Item.StepID {
			b.Heading = v.formatHeading(b.Item, i == 0)
		}
		blocks = append(blocks, &blockView{Context: v.buildBlockContext(), Block: b})
	}
	return app.Div().Class("chunk").Body(blocks...)
}

func (v *streamView) buildBlockContext() blockContext {
	return blockContext{Lang: v.state.env.Lang, RunID: v.state.location.RunID, Search: v.state.visibleModel.Filter.Search, IsOffline: v.state.env.IsOfflineCopy}
}

func renderPlaceholders(count int) []app.UI {
	placeholders := make([]app.UI, count)
	for i := range placeholders {
		placeholders[i] = renderEmpty()
	}
	return placeholders
}

func (v *streamView) buildBlock(item *fold.Item) block {
	b := block{Item: item, IsExpanded: v.state.expandedKeys[item.Key], IsCurrent: item.Key == v.state.location.ItemKey}
	if item.Category == event.ToolCall {
		b.SubAgents, b.AwaitsApproval = v.state.renderCache.subAgents[item.Key], v.state.renderCache.awaitingApproval[item.Key]
		if item.Status == fold.ItemStreaming {
			b.Elapsed = v.state.getDisplayTime().Sub(item.StartedAt).Truncate(time.Second)
		}
	}
	return b
}

// formatHeading returns the name of item's step, or "" if the step is unknown, or is untitled and isFirst is true.
func (v *streamView) formatHeading(item *fold.Item, isFirst bool) string {
	steps := v.state.visibleModel.Run().Steps
	i := slices.IndexFunc(steps, func(step *fold.Step) bool { return step.ID == item.StepID && step.Member == item.Member })
	if i < 0 || isFirst && steps[i].Title == "" {
		return ""
	}
	return formatStepName(v.state.env.Lang, steps[i])
}

func (v *streamView) renderLoadEarlier(memberID string) app.UI {
	l := v.state.env.Lang
	if v.state.env.IsOfflineCopy {
		return app.P().Class("run-note").Text(l.T("Earlier blocks are not in the offline copy."))
	}
	return app.Div().Class("load-earlier").Body(components.Button(components.IconUp, l.T("Show earlier")).Class("ghost").
		OnClick(v.state.newEventHandler(memberID, func() { v.loader.requestEarlierItems(memberID) })))
}

func (v *streamView) renderEmptyStream(m *fold.Member, isLoading bool) app.UI {
	l := v.state.env.Lang
	note := l.T("Nothing was recorded")
	switch {
	case isLoading && !v.state.env.IsOfflineCopy:
		return components.LoadingState(l)
	case v.state.visibleModel.Filter.Category != "":
		note = l.T("No blocks of this kind")
	case m.Status == event.MemberWaiting:
		note = l.T("Not started yet")
	case m.Status == event.MemberWorking:
		note = l.T("No output yet")
	}
	return app.P().Class("run-note").Text(note)
}
