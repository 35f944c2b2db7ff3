package llm

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

var modelErrors = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "squadwatch_model_errors_total",
	Help: "Attempts to call a model that failed, including those that were retried.",
}, []string{"provider"})
