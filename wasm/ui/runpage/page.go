// Package runpage is the squad page: what each member of a run thinks, calls and writes, live and in replay.
//
// Events, server responses and user input modify pageState, Render renders it, and handleRendered synchronizes the DOM
// and the loaded data with the result. All run state comes from shared/fold, through package viewmodel.
package runpage

import (
	"context"
	"time"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/wasm/client"
	"squadwatch/wasm/ui/components"
	"squadwatch/wasm/ui/runpage/location"
	"squadwatch/wasm/ui/runpage/viewmodel"
)

// Page is the squad page of one run. It wires the controllers and views to one pageState, and implements the component lifecycle.
type Page struct {
	app.Compo
	Env  components.Env
	Data *Data

	state       *pageState
	cancelMount context.CancelFunc

	scroller  *scroller
	loader    *loader
	navigator *navigator
	keyboard  *keyboardHandler
	pointer   *pointerHandler

	header   *headerView
	notices  *noticesView
	toolbar  *toolbarView
	member   *memberView
	squad    *squadView
	results  *searchResultsView
	files    *filesView
	changes  *changesView
	tasks    *tasksView
	timeline *timelineView
}

// CompoID returns the run ID, so that navigating to another run remounts the page.
func (p *Page) CompoID() string { return p.Env.Route.Run }

// OnInit implements app.Initializer.
func (p *Page) OnInit() {
	p.state = newPageState(&p.Env)
	p.wireComponents()
	p.initModels(p.Data)
	if components.QuerySelector("html:not([data-ready]) .run").Truthy() {
		p.capturePrerenderedState()
	}
}

func (p *Page) wireComponents() {
	state := p.state
	p.scroller = newScroller(state)
	p.loader = newLoader(state, p.scroller, p.loadWorkspace)
	p.navigator = &navigator{state: state, scroller: p.scroller, writtenLocation: state.location}
	playback := &playbackController{state: state, loader: p.loader, scroller: p.scroller}
	p.keyboard = &keyboardHandler{state: state, navigator: p.navigator, playback: playback}
	p.pointer = &pointerHandler{state: state, navigator: p.navigator, scroller: p.scroller}

	actions := &runActions{state: state}
	stream := &streamView{state: state, loader: p.loader}
	p.header = &headerView{state: state, actions: actions}
	p.notices = &noticesView{state: state, actions: actions, approvals: &approvalsView{state: state, actions: actions}}
	p.toolbar = &toolbarView{state: state, navigator: p.navigator}
	p.member = &memberView{state: state, scroller: p.scroller, stream: stream, actions: actions, answer: &answerView{state: state}}
	p.squad = &squadView{state: state, scroller: p.scroller, stream: stream}
	p.results = &searchResultsView{state: state, scroller: p.scroller, stream: stream}
	p.files = &filesView{state: state, scroller: p.scroller}
	p.changes = &changesView{state: state, scroller: p.scroller}
	p.tasks = &tasksView{state: state, scroller: p.scroller, actions: actions, dockPageCount: defaultDockPageCount}
	p.timeline = &timelineView{state: state, scroller: p.scroller, playback: playback}
}

func (p *Page) initModels(data *Data) {
	p.state.liveModel = viewmodel.New(data.LiveSnapshot, viewmodel.Filter{})
	p.state.visibleModel = p.state.liveModel
	switch {
	case p.Env.IsOfflineCopy:
		p.state.location.Seq = 0
		p.state.selectLocalModel()
	case data.VisibleSnapshot != nil:
		p.state.visibleModel, p.state.visibleSeq = viewmodel.New(data.VisibleSnapshot, data.Filter), data.VisibleSeq
	}
	p.state.visibleModel.RetainItems(&fold.Snapshot{Run: p.state.visibleModel.Run(), Items: data.ReferencedItems}, nil)
	if p.state.location.Filter.Search != "" && p.state.location.ItemKey == "" {
		p.state.location = p.state.findNextMatch()
	}
	p.scroller.scrollToTarget()
}

// OnMount implements app.Mounter.
func (p *Page) OnMount(ctx app.Context) {
	p.state.ctx = ctx
	p.state.mountContext, p.cancelMount = context.WithCancel(context.Background())
	p.scroller.restoreScroll()
	p.addEventListeners()
	if p.Env.IsOfflineCopy {
		return
	}
	context.AfterFunc(p.state.mountContext, client.WatchState(func(state client.State) { p.state.dispatchUpdate(func() { p.state.connection = state }) }))
	components.StartTicker(p.state.mountContext, time.Second, func() {
		if !p.state.liveModel.Run().Status.Ended() {
			p.state.dispatchUpdate(func() {})
		}
	})
	p.subscribeToRun()
}

// OnDismount implements app.Dismounter.
func (p *Page) OnDismount() {
	if p.cancelMount != nil {
		p.cancelMount()
		p.results.highlightMatches("")
	}
}

// OnUpdate implements app.Updater. The shell calls it when the language or the URL has changed.
func (p *Page) OnUpdate(app.Context) {
	p.state.version++
	p.navigator.readLocation()
}

func (p *Page) subscribeToRun() {
	if run := p.state.liveModel.Run(); !run.Status.Ended() {
		context.AfterFunc(p.state.mountContext, client.FollowRun(run.ID, run.Seq, p.handleEvents, func(err error) { p.state.dispatchUpdate(func() { p.reportSubscriptionError(err) }) }))
	}
}

func (p *Page) handleEvents(events []event.Event) {
	p.state.ctx.Dispatch(func(ctx app.Context) {
		if !p.state.liveModel.ApplyEvents(events) {
			p.state.version++
		}
		if p.state.visibleModel != p.state.liveModel && p.state.visibleSeq == 0 {
			p.state.visibleModel.ApplyEvents(events)
			p.state.version++ // A text delta can make an item match the filter.
		}
		if run := p.state.liveModel.Run(); run.Status.Ended() && run.Output != "" && p.state.visibleSeq == 0 && !p.scroller.hasPausedPane() {
			p.scroller.scrollToTop()
		}
		if components.IsTabHidden() {
			p.loader.trimLanes()
			p.navigator.updateDocumentTitle()
			ctx.PreventUpdate()
		}
	})
}

// reportSubscriptionError displays the error that ended the run subscription.
func (p *Page) reportSubscriptionError(err error) {
	p.state.isRunDeleted, p.state.actionError = client.GetErrorCode(err) == errorcode.NotFound, p.state.describeError(err)
}

// addEventListeners delegates events to the document, so that blocks need no handlers.
func (p *Page) addEventListeners() {
	components.AddEventListener(p.state.mountContext, captureTarget{components.Document()}, "toggle", p.pointer.handleToggle)
	components.AddEventListener(p.state.mountContext, captureTarget{components.Document()}, "scroll", p.scroller.handleScroll)
	components.AddEventListener(p.state.mountContext, components.Document(), "click", p.pointer.handleClick)
	components.AddEventListener(p.state.mountContext, components.Document(), "visibilitychange", func(app.Event) {
		if !components.IsTabHidden() {
			p.state.dispatchUpdate(func() {})
		}
	})
	components.AddEventListener(p.state.mountContext, app.Window(), "popstate", func(app.Event) { p.state.dispatchUpdate(p.navigator.readLocation) })
	components.OnKey(p.state.mountContext, p.keyboard.handleKeyDown)
}

// capturePrerenderedState copies expanded blocks, search text and scroll offsets from the prerendered DOM before it is
// replaced.
func (p *Page) capturePrerenderedState() {
	forEachElement("details[data-item-key]", func(details app.Value) {
		if key, ok := p.state.getItemKey(details); ok {
			p.state.setExpanded(key, details.Get("open").Bool())
		}
	})
	p.state.isAnswerCollapsed = components.QuerySelector("details.answer:not([open])").Truthy()
	if input := components.QuerySelector(searchInputSelector); input.Truthy() {
		p.state.initialSearch = input.Get("value").String()
		p.state.location.Filter.Search = p.state.initialSearch
	}
	p.scroller.captureScrollOffsets()
}

// loadWorkspace loads the data of the files or changes view, if one is selected.
func (p *Page) loadWorkspace() {
	switch p.state.location.View {
	case location.FilesView:
		p.files.loadFiles()
	case location.ChangesView:
		p.changes.loadChanges()
	case location.MemberView, location.SquadView:
	}
}
