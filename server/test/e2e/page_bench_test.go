package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/performance"

	"squadwatch/server/agent/llm/llmtest"
	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
)

// These measure the squad page in Chromium:
//
//	go test ./server/test/e2e -run '^$' -bench Page -benchtime 1x

// measurePageCPU returns the CPU time that the page's main thread spends, layout and paint included, while work runs.
func measurePageCPU(b *harness.Browser, work func()) time.Duration {
	callDevTools(b, performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"})
	defer callDevTools(b, performance.Disable, cdp.Empty{})
	read := func() float64 {
		metrics := callDevTools(b, performance.GetMetrics, cdp.Empty{}).Metrics
		return metrics[slices.IndexFunc(metrics, func(m *performance.Metric) bool { return m.Name == "TaskDuration" })].Value
	}
	before := read()
	work()
	return time.Duration((read() - before) * float64(time.Second))
}

// repeatAtInterval calls f so many times, evenly.
func repeatAtInterval(times int, gap time.Duration, f func()) {
	ticker := time.NewTicker(gap)
	defer ticker.Stop()
	for range times {
		<-ticker.C
		f()
	}
}

// BenchmarkPageUpdate grows an open block by a delta every 100 ms, in runs whose every item the page has seen arrive.
func BenchmarkPageUpdate(b *testing.B) {
	const writer, updates, paragraph = eventBuilder("writer"), 100, "Some **bold** words, `code` and a few more, to fill a line or so of my report.\n\n"
	for _, c := range []struct{ items, kilobytes int }{{100, 10}, {10_000, 10}, {100, 1000}} {
		b.Run(fmt.Sprintf("items=%d/text=%dKB", c.items, c.kilobytes), func(b *testing.B) {
			n := harness.Start(b, harness.Options{})
			id := n.OpenRun("Benchmark")
			page := n.OpenBrowser(n.RunPath(id))
			for batch := range slices.Chunk(writer.newThoughts(0, c.items), 1000) {
				awaitPageSeq(page, n.Append(id, batch...))
			}
			n.Append(id, writer.newOutput("o", "", false))
			clickByScript(page, getBlockSelector("o")+" summary")
			awaitPageSeq(page, n.Append(id, writer.newOutput("o", strings.Repeat(paragraph, c.kilobytes*1000/len(paragraph)), false)))
			grown := 0
			grow := func() {
				repeatAtInterval(updates, 100*time.Millisecond, func() {
					n.Append(id, writer.newOutput("o", paragraph[grown%4*20:][:20], false))
					grown++
				})
			}
			grow() // The browser optimises the WASM as it runs.
			b.ReportMetric(measurePageCPU(page, grow).Seconds()*1000/updates, "cpu-ms/update")
		})
	}
}

// BenchmarkPageBusy shows eight members side by side, each appending 50 deltas a second.
func BenchmarkPageBusy(b *testing.B) {
	n := harness.Start(b, harness.Options{})
	id := n.OpenRun("Benchmark")
	var members []eventBuilder
	for i := range 8 {
		members = append(members, eventBuilder("member"+strconv.Itoa(i)))
		n.Append(id, members[i].newThoughts(0, 1250)...)
	}
	page := n.OpenBrowser(n.RunPath(id) + "?view=squad")
	stream := func() {
		var streams sync.WaitGroup
		for _, member := range members {
			streams.Go(func() {
				repeatAtInterval(500, 20*time.Millisecond, func() { n.Append(id, member.newThought("live", rand.Text()[:7]+" ", false)) })
			})
		}
		streams.Wait()
	}
	stream()
	began := time.Now()
	spent := measurePageCPU(page, stream)
	took := time.Since(began)
	b.ReportMetric(100*spent.Seconds()/took.Seconds(), "%busy")
	b.ReportMetric(8*500/took.Seconds(), "deltas/s")
}

// BenchmarkPageTokenToScreen streams tokens that carry the time they left the model, through the real agent loop.
func BenchmarkPageTokenToScreen(b *testing.B) {
	gate := llmtest.NewGate()
	model := llmtest.New(b, llmtest.ReplyByTurn(llmtest.Reply{Handler: func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		gate.WaitUntilOpen(r.Context())
		repeatAtInterval(1000, 20*time.Millisecond, func() {
			_, _ = fmt.Fprintf(w, `data: {"choices":[{"delta":{"reasoning_content":"t%d "}}]}`+"\n\n", time.Now().UnixMilli())
			_ = http.NewResponseController(w).Flush()
		})
		_, _ = fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"Done."},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
	}}))
	n := harness.Start(b, harness.Options{Model: model})
	id := n.StartRun("solo", "Count")
	page := n.OpenBrowser(n.RunPath(id))
	page.AwaitText(".connection", "live")
	page.Eval(`window.delays = new Map();
		new MutationObserver(() => requestAnimationFrame(() => {
			for (const [, sent] of document.querySelector(".text-tail")?.textContent.matchAll(/t(\d{13})/g) ?? [])
				delays.has(sent) || delays.set(sent, Date.now() - sent);
		})).observe(document.body, {subtree: true, childList: true, characterData: true})`)
	gate.Open()
	n.AwaitEnd(id)
	delays := page.Eval(`[...delays.values()].sort((a, b) => a - b)`).Array()
	b.ReportMetric(float64(len(delays)), "tokens")
	b.ReportMetric(delays[len(delays)/2].Num, "p50-ms")
	b.ReportMetric(delays[len(delays)*99/100].Num, "p99-ms")
}

// BenchmarkPageScrub jumps between moments at which the window is full, in runs of two lengths.
func BenchmarkPageScrub(b *testing.B) {
	const writer = eventBuilder("writer")
	for _, length := range []int{1000, 100_000} {
		b.Run(fmt.Sprintf("events=%d", length), func(b *testing.B) {
			n, start := harness.Start(b, harness.Options{}), time.Now().Add(-time.Duration(length)*time.Second)
			id, events := n.OpenRun("Benchmark"), make([]event.Event, length)
			for i := range events {
				events[i] = writer.newThought(strconv.Itoa(i/2), "Some words. ", i%2 == 1)
				events[i].At = start.Add(time.Duration(i) * time.Second)
			}
			for batch := range slices.Chunk(events, 2000) {
				n.Append(id, batch...)
			}
			page := n.OpenBrowser(n.RunPath(id))
			b.ReportMetric(page.Eval(`(async () => {
				const times = [], scrubber = document.querySelector("input.waterfall-overlay");
				for (let i = 0; i < 21; i++) {
					const began = performance.now(), moved = new Promise(done =>
						new MutationObserver(done).observe(document.querySelector(".run"), {attributeFilter: ["data-seq"]}));
					scrubber.value = 250 + i * 337 % 740;
					scrubber.dispatchEvent(new Event("input"));
					await moved;
					times.push(performance.now() - began);
				}
				return times.sort((a, b) => a - b)[10];
			})()`).Num, "median-ms")
		})
	}
}
