package harness

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Metrics is one scrape. A histogram appears as its _bucket, _sum and _count series.
type Metrics []*model.Sample

// Metrics scrapes /metrics.
func (p *Proxy) Metrics() Metrics {
	p.t.Helper()
	body := p.Probe("/metrics", Bearer(AdminToken)).Want(http.StatusOK).Body
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(body))
	if err != nil {
		p.t.Fatalf("parse /metrics: %v", err)
	}
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	if err != nil {
		p.t.Fatalf("parse /metrics: %v", err)
	}
	return Metrics(samples)
}

// Select gives the series of a name that have every label, each written "name=value".
func (m Metrics) Select(name string, labels ...string) Metrics {
	labels = append([]string{model.MetricNameLabel + "=" + name}, labels...)
	return slices.DeleteFunc(slices.Clone(m), func(s *model.Sample) bool {
		return slices.ContainsFunc(labels, func(label string) bool {
			key, value, _ := strings.Cut(label, "=")
			return string(s.Metric[model.LabelName(key)]) != value
		})
	})
}

// Sum adds up what Select gives: Sum("osbproxy_parameter_keys_total", "decision=changed").
// It is 0 for no series too; Select tells the two apart.
func (m Metrics) Sum(name string, labels ...string) (sum float64) {
	for _, s := range m.Select(name, labels...) {
		sum += float64(s.Value)
	}
	return sum
}
