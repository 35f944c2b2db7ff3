package recorder

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

var (
	appendLag = promauto.NewHistogram(prometheus.HistogramOpts{
		Name:    "squadwatch_append_lag_seconds",
		Help:    "Time from an append's arrival until its commit.",
		Buckets: prometheus.ExponentialBuckets(0.001, 2, 14),
	})
	appendedEvents = promauto.NewCounter(prometheus.CounterOpts{
		Name: "squadwatch_appended_events_total",
		Help: "Events in acknowledged appends, duplicates included.",
	})
)

// observeAppend records a commit of eventCount events that was requested at start. A commit without events is ignored.
func observeAppend(start time.Time, eventCount int) {
	if eventCount > 0 {
		appendLag.Observe(time.Since(start).Seconds())
		appendedEvents.Add(float64(eventCount))
	}
}
