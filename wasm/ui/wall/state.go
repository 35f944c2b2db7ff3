package wall

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
)

// These limits bound a wall's memory, however long it is open.
const (
	maxRuns         = 24
	maxItems        = 8
	maxTextBytes    = 32 << 10
	maxPanels       = 4
	maxTerminations = 200
)

// A itemChange is one entry of a processItems message.
type itemChange struct {
	Delta   string
	Replace bool
	Item    struct {
		item
		Run run
	}
}

type item struct {
	Key       string
	Category  event.Category
	Status    fold.ItemStatus
	FirstSeq  int
	UpdatedAt time.Time
	Tool      *struct{ Name, Input string }

	// text is the end of the item's text.
	text string
}

type run struct {
	ID, Title string
	Status    event.RunStatus
}

// A panel is one run's newest items of the role.
type panel struct {
	run
	items        []item
	lastOutputAt time.Time
}

// A wallState holds the runs in which the role worked last.
type wallState struct {
	panels []*panel
	// terminations are the latest ends and deletions, which can arrive before a run's items because they use a separate subscription.
	terminations []termination
}

type termination struct {
	run
	deleted bool
}

func (b *wallState) applyRunChange(r run) {
	if p := b.findPanel(r.ID); p != nil {
		p.updateRun(r)
	}
	if r.Status.Ended() {
		b.addTermination(termination{run: r})
	}
}

func (b *wallState) applyDeletion(runID string) {
	b.removePanel(runID)
	b.addTermination(termination{run{ID: runID}, true})
}

func (b *wallState) addTermination(e termination) {
	b.terminations = append(b.terminations[max(0, len(b.terminations)+1-maxTerminations):], e)
}

func (b *wallState) findPanel(runID string) *panel {
	if i := slices.IndexFunc(b.panels, func(p *panel) bool { return p.ID == runID }); i >= 0 {
		return b.panels[i]
	}
	return nil
}

func (b *wallState) applyItemChange(c itemChange) {
	p := b.findPanel(c.Item.Run.ID)
	if p == nil {
		p = &panel{}
		for _, e := range b.terminations {
			switch {
			case e.ID != c.Item.Run.ID:
			case e.deleted:
				return
			default:
				p.run = e.run
			}
		}
		b.panels = append(b.panels, p)
	}
	p.updateRun(c.Item.Run)
	p.applyItemChange(c)
	if len(b.panels) > maxRuns {
		b.removePanel(slices.MinFunc(b.panels, func(a, b *panel) int { return a.lastOutputAt.Compare(b.lastOutputAt) }).ID)
	}
}

// updateRun replaces the panel's run unless it has ended, because the two subscriptions are not ordered.
func (p *panel) updateRun(r run) {
	if !p.Status.Ended() {
		p.run = r
	}
}

func (b *wallState) removePanel(runID string) {
	b.panels = slices.DeleteFunc(b.panels, func(p *panel) bool { return p.ID == runID })
}

func (p *panel) applyItemChange(c itemChange) {
	next, text := c.Item.item, c.Delta
	i, exists := slices.BinarySearchFunc(p.items, next, func(a, b item) int { return cmp.Compare(a.FirstSeq, b.FirstSeq) })
	if exists {
		if !c.Replace {
			text = p.items[i].text + text
		}
		p.items = slices.Delete(p.items, i, i+1)
	}
	if next.UpdatedAt.After(p.lastOutputAt) {
		p.lastOutputAt = next.UpdatedAt
	}
	if next.Status == fold.ItemDiscarded {
		return
	}
	if next.text = text; len(text) > maxTextBytes {
		// Truncating to half makes truncation rare, and Clone releases the larger buffer.
		next.text = strings.Clone(event.TruncateStart(text, maxTextBytes/2))
	}
	p.items = slices.Insert(p.items, i, next)
	if len(p.items) > maxItems {
		// Finished items are evicted before streaming ones.
		oldest := max(0, slices.IndexFunc(p.items[:maxItems], func(it item) bool { return it.Status != fold.ItemStreaming }))
		p.items = slices.Delete(p.items, oldest, oldest+1)
	}
}

// activityTimeout is how long after its last output a run counts as active.
const activityTimeout = time.Minute

// listVisiblePanels returns the panels to render, and the number of active ones that do not fit.
// Active runs come first in a stable order, so that panels do not move with each delta.
func (b *wallState) listVisiblePanels(now time.Time) (panels []*panel, overflowCount int) {
	var working, others []*panel
	for _, p := range b.panels {
		if !p.Status.Ended() && now.Sub(p.lastOutputAt) < activityTimeout {
			working = append(working, p)
		} else {
			others = append(others, p)
		}
	}
	slices.SortFunc(others, func(a, b *panel) int { return b.lastOutputAt.Compare(a.lastOutputAt) })
	all := append(working, others...)
	return all[:min(len(all), maxPanels)], max(0, len(working)-maxPanels)
}

func (b *wallState) getLastOutputTime() time.Time {
	var last time.Time
	for _, p := range b.panels {
		if p.lastOutputAt.After(last) {
			last = p.lastOutputAt
		}
	}
	return last
}
