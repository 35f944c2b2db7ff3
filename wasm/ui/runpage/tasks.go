package runpage

import (
	"cmp"
	"slices"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/event"
	"squadwatch/shared/fold"
	"squadwatch/wasm/ui/ansi"
	"squadwatch/wasm/ui/components"
)

// tasksView renders the task list, and the dock with the selected task's output.
type tasksView struct {
	state    *pageState
	scroller interface {
		paneRenderer
		resumePane(id string)
	}
	actions interface{ killTask(id string) }

	// dockPageCount is the maximum number of output pages in the dock.
	dockPageCount int
}

// defaultDockPageCount is the initial value of dockPageCount.
const defaultDockPageCount = 64

func describeTaskStatus(l components.Lang, task *fold.Task) components.Status {
	switch {
	case task.Status == event.TaskRunning:
		// A static icon avoids the cost of animating hundreds of spinners.
		return components.Status{Icon: components.IconDot, Tone: components.ToneAccent, Label: l.T("running")}
	case task.Status == event.TaskKilled:
		return components.Status{Icon: components.IconStopped, Tone: components.ToneMuted, Label: l.T("killed")}
	case task.Status == event.TaskLost:
		return components.Status{Icon: components.IconHelp, Tone: components.ToneWarning, Label: l.T("lost")}
	case task.ExitCode == nil:
		return components.Status{Icon: components.IconDone, Tone: components.ToneMuted, Label: l.T("exited")}
	case *task.ExitCode == 0:
		return components.Status{Icon: components.IconDone, Tone: components.ToneSuccess, Label: l.F("exit %d", 0)}
	default:
		return components.Status{Icon: components.IconFailed, Tone: components.ToneError, Label: l.F("exit %d", *task.ExitCode)}
	}
}

// renderTasks renders the background tasks of all members.
func (v *tasksView) renderTasks() app.UI {
	l, tasks := v.state.env.Lang, v.state.visibleModel.Run().Tasks
	if len(tasks) == 0 {
		return renderEmpty()
	}
	hasMultipleOwners := slices.ContainsFunc(tasks, func(task *fold.Task) bool { return task.MemberID() != tasks[0].MemberID() })
	rows := make([]app.UI, len(tasks))
	for i, task := range tasks {
		row := &taskRowView{
			list: v, Lang: l, ID: task.TaskID, Command: formatPreview(task.Command, linePreviewLength), Status: describeTaskStatus(l, task),
			IsSelected: task.TaskID == v.state.location.TaskID, CanKill: v.state.canKillTask(task),
		}
		if hasMultipleOwners {
			row.MemberName = v.state.renderCache.cardsByID[task.MemberID()].Name
		}
		rows[i] = row
	}
	return app.Section().Class("tasks").Body(renderSidebarHeading(l.T("Background tasks"), len(rows)), app.Ul().Class("task-list").Body(rows...))
}

func (v *tasksView) renderKillButton(id string, isCompact bool) app.UI {
	l := v.state.env.Lang
	button := newConfirmButton(id, components.IconStop, l.T("Kill"), l.T("Kill?"), func() { v.actions.killTask(id) })
	button.Compact = isCompact
	return button
}

type taskRowView struct {
	app.Compo
	Lang                    components.Lang
	ID, Command, MemberName string
	Status                  components.Status
	IsSelected, CanKill     bool

	list *tasksView
}

func (v *taskRowView) Render() app.UI {
	list, id := v.list, v.ID
	return app.Li().Class("task", string(v.Status.Tone)).DataSet("task", id).Body(
		app.Button().Type("button").Class("task-button").Aria("pressed", v.IsSelected).Attr("title", v.Command).
			OnClick(list.state.newEventHandler(id, func() { list.selectTask(id) })).Body(
			v.Status.Icon.UI(), renderSpan("mono truncate grow", cmp.Or(v.Command, id)), renderSpan("task-owner truncate", v.MemberName), renderSpan("task-state", v.Status.Label)),
		renderIf(v.CanKill, func() app.UI { return list.renderKillButton(id, true) }),
	)
}

func (v *tasksView) selectTask(taskID string) {
	v.scroller.resumePane(formatTaskPaneID(v.state.location.TaskID))
	v.state.location.TaskID, v.dockPageCount = taskID, defaultDockPageCount
}

func formatTaskPaneID(id string) string { return "task:" + id }

// renderDock renders the selected task's output. It reads the log, so it does not advance the model's read offset.
func (v *tasksView) renderDock() app.UI {
	id := v.state.location.TaskID
	if v.state.visibleModel.Run().FindTask(id) == nil {
		return renderEmpty()
	}
	return v.state.newStreamingRegion(formatTaskPaneID(id), func() app.UI {
		l, task := v.state.env.Lang, v.state.visibleModel.Run().FindTask(id)
		readStatus := l.T("The model has not read this yet")
		if task.ModelReadBytes > 0 {
			readStatus = l.F("The model has read %s of %s", components.FormatBytes(task.ModelReadBytes), components.FormatBytes(task.OutputBytes))
		}
		return app.Section().Class("dock").Aria("label", l.T("Task output")).Body(
			app.Div().Class("dock-bar").Body(
				components.IconTerminal.UI(),
				renderSpan("mono truncate", task.Command),
				describeTaskStatus(l, task).Badge(),
				renderSpan("muted tabular-nums dock-detail", components.JoinLabels(task.Signal, components.FormatElapsed(task.Elapsed(v.state.getDisplayTime())))),
				renderSpan("muted tabular-nums grow truncate dock-read-status", readStatus),
				renderIf(v.state.canKillTask(task), func() app.UI { return v.renderKillButton(id, false) }),
				components.IconButton(components.IconClose, l.T("Close")).OnClick(v.state.newEventHandler("close", func() { v.selectTask("") })),
			),
			v.scroller.renderPane(formatTaskPaneID(id), "", true, v.renderTaskOutput(task)...),
		)
	})
}

func (v *tasksView) renderTaskOutput(task *fold.Task) []app.UI {
	l, output := v.state.env.Lang, v.state.visibleModel.Item(task.OutputKey())
	switch {
	case task.OutputBytes == 0:
		return []app.UI{renderSpan("muted", l.T("No output yet"))}
	case output == nil && v.state.env.IsOfflineCopy:
		return []app.UI{renderSpan("muted", l.T("This output is not in the offline copy."))}
	case output == nil:
		return []app.UI{components.LoadingState(l)}
	}
	return []app.UI{
		renderIf(len(output.Text) > v.dockPageCount*ansi.PageSize, func() app.UI {
			return components.Button(components.IconUp, l.T("Show earlier")).Class("ghost").OnClick(v.state.newEventHandler("earlier", func() { v.dockPageCount *= 4 }))
		}),
		&ansi.View{Text: output.Text, MaxPages: v.dockPageCount, Mark: task.ModelReadBytes, MarkLabel: l.T("The model has read to here")},
	}
}
