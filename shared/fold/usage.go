package fold

import (
	"cmp"

	"squadwatch/shared/event"
)

// Usage is a sum over model calls. InputTokens includes CachedTokens.
type Usage struct {
	CallCount    int `json:"calls,omitzero"`
	InputTokens  int `json:"inputTokens,omitzero"`
	CachedTokens int `json:"cachedTokens,omitzero"`
	OutputTokens int `json:"outputTokens,omitzero"`
	// PricedUSD is the cost of the calls whose price is known, and Unpriced counts the others.
	PricedUSD     float64 `json:"pricedUsd,omitzero"`
	UnpricedCalls int     `json:"unpriced,omitzero"`
}

// Tokens returns input and output together.
func (u Usage) Tokens() int { return u.InputTokens + u.OutputTokens }

// CostUSD returns the cost, or nil unless there were calls and each had a price.
func (u Usage) CostUSD() *float64 {
	if u.CallCount == 0 || u.UnpricedCalls > 0 {
		return nil
	}
	return &u.PricedUSD
}

func (u *Usage) addUsage(other Usage) {
	u.CallCount += other.CallCount
	u.InputTokens += other.InputTokens
	u.CachedTokens += other.CachedTokens
	u.OutputTokens += other.OutputTokens
	u.PricedUSD += other.PricedUSD
	u.UnpricedCalls += other.UnpricedCalls
}

func (s *State) applyUsage(usage *event.Usage) {
	call := Usage{CallCount: 1, InputTokens: usage.InputTokens, CachedTokens: usage.CachedTokens, OutputTokens: usage.OutputTokens}
	if usage.CostUSD == nil {
		call.UnpricedCalls = 1
	} else {
		call.PricedUSD = *usage.CostUSD
	}
	m := s.editMember(usage.Actor)
	m.Model = cmp.Or(usage.Model, m.Model)
	m.Usage.addUsage(call)
	s.Run.Usage.addUsage(call)
}
