package e2e

import (
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
)

func TestScrubbingToAnEventEqualsThePageAsItWasLive(t *testing.T) {
	t.Parallel()
	const lead, helper = eventBuilder("lead"), eventBuilder("helper")
	script := []event.Event{
		lead.newPhase(event.StepExecuting, 1),
		lead.newThought("t", "Half a tho", false),
		lead.newThought("t", "ught.", true),
		lead.newToolCall("d", event.Tool{Name: "delegate", Status: event.ToolCalling, Input: `{"task":"Survey"}`}),
		{Member: &event.Member{Actor: helper.getActor(), Name: "Surveyor", Parent: "lead", Call: &event.CallRef{StepID: "work", ItemID: "d"}}},
		helper.newToolCall("r", event.Tool{Name: "read_file", Status: event.ToolCalling, Input: `{"path":"foo.go"}`}),
		{Usage: &event.Usage{Actor: helper.getActor(), CallID: "1", InputTokens: 700, CostUSD: new(0.25)}},
		{Task: &event.Task{Actor: lead.getActor(), TaskID: "1", Command: "make"}},
		{Detail: event.NewTaskOutput(lead.getActor(), "1", "10%")},
		{Detail: event.NewTaskOutput(lead.getActor(), "1", "\r100%\n")},
		{Stop: &event.Stop{Actor: helper.getActor(), Status: event.MemberDone}},
		lead.newToolCall("d", event.Tool{Status: event.ToolSucceeded, Output: "Surveyed"}),
	}
	// Events are ten seconds apart and backfilled, so each has a position on the strip and the page's clock follows them.
	const gap = 10 * time.Second
	n, start := harness.Start(t, harness.Options{}), time.Now().Add(-10*time.Minute)
	id := n.Do(`mutation($at: Time) { openRun(input: {title: "Replayed", at: $at}) { id } }`, harness.Variables{"at": start}).Get("openRun.id").Str
	path := n.RunPath(id)
	b := n.OpenBrowser(path + "?task=1")
	live := map[int]string{}
	var seqs []int
	for i, e := range script {
		e.At = start.Add(time.Duration(i+1) * gap)
		seq := n.Append(id, e)
		awaitPageSeq(b, seq)
		live[seq], seqs = b.Eval(pageContentExpression).Str, append(seqs, seq)
		if i == 3 || i == 5 {
			b.AwaitText(getBlockSelector("d")+" .agent:only-child", map[int]string{3: "starting", 5: "↳ read_file foo.go"}[i])
		}
	}

	strip := b.Eval(buildQuerySelector("input.waterfall-overlay") + ".getBoundingClientRect().toJSON()")
	for i := len(script) - 2; i >= 0; i-- {
		b.Do(chromedp.MouseClickXY(strip.Get("x").Num+strip.Get("width").Num*(float64(i)+1.5)/float64(len(script)), strip.Get("y").Num+20))
		awaitPageSeq(b, seqs[i])
		awaitPageContent(b, live[seqs[i]])
	}
	b.AwaitExpression(`location.search.includes("at=` + strconv.Itoa(seqs[0]) + `&")`)

	// The run goes on behind the replay, which plays through to the present.
	openAppPage(b, path+"?task=1&at="+strconv.Itoa(seqs[8]))
	last := n.Append(id, lead.newOutput("o", "Meanwhile", false))
	awaitPageContent(b, live[seqs[8]])
	b.AwaitExpression(buildQuerySelector(".run") + `.getAnimations({subtree: true}).every(a => a.playState !== "running")`)
	b.Do(chromedp.KeyEvent(" "))
	awaitPageSeq(b, last)
	b.AwaitExpression(`!location.search.includes("at=")`)

	clickByScript(b, `[title="Previous event"]`)
	awaitPageContent(b, live[last-1])
	b.Do(chromedp.KeyEvent(kb.End))
	b.AwaitText(getBlockSelector("o"), "Meanwhile")
	clickByScript(b, getBlockSelector("d")+" .agent")
	b.AwaitText(".member-header h2", "Surveyor")
}

func TestARecordingWithoutTimesIsScrubbedByEvent(t *testing.T) {
	t.Parallel()
	const writer = eventBuilder("writer")
	n := harness.Start(t, harness.Options{})
	id := n.OpenRun("Untimed")
	n.Append(id, append(writer.newThoughts(0, 40), event.Event{Stop: &event.Stop{Actor: writer.getActor(), Status: event.MemberDone}})...)
	n.FinishRun(id)
	last := n.AwaitEnd(id).Run.Seq
	b := n.OpenBrowser(n.RunPath(id))
	b.AwaitText(".timeline-hint", "has no times")
	b.Eval(`(strip => { strip.value = 500; strip.dispatchEvent(new Event("input")) })(` + buildQuerySelector("input.waterfall-overlay") + ")")
	awaitPageSeq(b, last/2)
	b.Eval(`window.seen = 0; new MutationObserver(() => seen++).observe(` + buildQuerySelector(".run") + `, {attributeFilter: ["data-seq"]})`)
	b.Do(chromedp.KeyEvent(" "))
	awaitPageSeq(b, last)
	if frames := b.Eval("seen").Int(); frames < 2 {
		t.Errorf("half the run was played in %d frames", frames)
	}
}
