package runpage

import "github.com/maxence-charriere/go-app/v10/pkg/app"

// A region is a subtree that is re-rendered only when Version or Seq changes. It keeps its first render function, so
// Name must identify the values that the function captures.
type region struct {
	app.Compo
	Name    string
	Version int
	// Seq is the seq of the last event that changed an item in the region.
	Seq int

	render func() app.UI
}

func (r *region) CompoID() string { return r.Name }

func (r *region) Render() app.UI { return r.render() }

// newStaticRegion returns a region that is not re-rendered for text deltas.
func (s *pageState) newStaticRegion(name string, render func() app.UI) app.UI {
	return &region{Name: name, Version: s.version, render: render}
}

// newStreamingRegion returns a region that is re-rendered on every update.
func (s *pageState) newStreamingRegion(name string, render func() app.UI) app.UI {
	return &region{Name: name, Version: s.renderCount, render: render}
}
