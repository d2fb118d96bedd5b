// Package metrics defines every Prometheus metric. No label ever holds an
// instance ID, a parameter's key or an alias: their number has no bound.
package metrics

import (
	"net/http"
	"runtime"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"osbproxy/internal/params"
)

// Metrics is a registry with the metrics that count events.
type Metrics struct {
	registry                     *prometheus.Registry
	requests, keys, validations  *prometheus.CounterVec
	duration, upstreamDuration   *prometheus.HistogramVec
	reloadSuccessful, configHash prometheus.Gauge
}

// New makes a registry of its own.
func New(version string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		buckets := []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60}
		return with.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	with.NewGauge(prometheus.GaugeOpts{
		Name: "osbproxy_build_info", Help: "Always 1; the labels name the build.",
		ConstLabels: prometheus.Labels{"version": version, "goversion": runtime.Version()},
	}).Set(1)
	return &Metrics{
		registry:         registry,
		requests:         counter("osbproxy_requests_total", "OSB requests answered.", "broker", "operation", "code"),
		duration:         histogram("osbproxy_request_duration_seconds", "Time to answer an OSB request.", "broker", "operation"),
		upstreamDuration: histogram("osbproxy_upstream_request_duration_seconds", "Time that a call to an upstream took.", "broker", "upstream"),
		keys:             counter("osbproxy_parameter_keys_total", "Keys of updates, by what was decided.", "broker", "decision"),
		validations:      counter("osbproxy_validations_total", "Requests with parameters to validate, by result.", "broker", "result"),
		reloadSuccessful: with.NewGauge(prometheus.GaugeOpts{Name: "osbproxy_config_last_reload_successful", Help: "1 if the last configuration was admitted, else 0."}),
		configHash:       with.NewGauge(prometheus.GaugeOpts{Name: "osbproxy_config_hash", Help: "The first 48 bits of the hash of the configuration in use."}),
	}
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Request counts an answered OSB request.
func (m *Metrics) Request(broker, operation string, status int, took time.Duration) {
	m.requests.WithLabelValues(broker, operation, strconv.Itoa(status)).Inc()
	m.duration.WithLabelValues(broker, operation).Observe(took.Seconds())
}

// UpstreamCall times a call to an upstream.
func (m *Metrics) UpstreamCall(broker, upstream string, took time.Duration) {
	m.upstreamDuration.WithLabelValues(broker, upstream).Observe(took.Seconds())
}

// Verdict counts what became of one request's parameters.
func (m *Metrics) Verdict(broker string, decisions map[string]params.Decision, validation params.Validation) {
	counts := make(map[params.Decision]float64, 6)
	for _, decision := range decisions {
		counts[decision]++
	}
	for decision, n := range counts {
		m.keys.WithLabelValues(broker, string(decision)).Add(n)
	}
	if validation != "" {
		m.validations.WithLabelValues(broker, string(validation)).Inc()
	}
}

// Reloaded records whether a configuration was admitted, and the hash of the one in use.
func (m *Metrics) Reloaded(admitted bool, hash string) {
	m.reloadSuccessful.Set(number(admitted))
	// A float holds 48 bits exactly.
	bits, _ := strconv.ParseUint(hash[:min(len(hash), 12)], 16, 64)
	m.configHash.Set(float64(bits))
}

func number(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
