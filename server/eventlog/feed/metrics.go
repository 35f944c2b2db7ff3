package feed

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

var (
	subscriberGauge = promauto.NewGauge(prometheus.GaugeOpts{
		Name: "squadwatch_subscribers",
		Help: "Open subscriptions on this node.",
	})
	deliveryLagHistogram = promauto.NewHistogram(prometheus.HistogramOpts{
		Name:    "squadwatch_delivery_lag_seconds",
		Help:    "Time from an event's recording until it is ready for this node's subscribers.",
		Buckets: prometheus.ExponentialBuckets(0.001, 2, 14),
	})
	catchUpCounter = promauto.NewCounter(prometheus.CounterOpts{
		Name: "squadwatch_subscriber_catch_ups_total",
		Help: "Times that a slow subscriber fell behind and was caught up from the database.",
	})
)
