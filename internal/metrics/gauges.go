package metrics

import (
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
)

// Broker is the present state of one broker.
type Broker struct {
	Name            string
	Upstreams       []Upstream
	UnusableSchemas int
	// Conditions counts the conditions that stand, by type.
	Conditions map[string]int
	// Counts is nil until the database has been counted.
	Counts *Counts
}

// Upstream is the present state of one upstream.
type Upstream struct {
	Name       string
	Up, Paused bool
	// CatalogFetchedAt is the zero time if no catalog has been seen.
	CatalogFetchedAt time.Time
}

// Counts come from the database, so every replica reports the same.
type Counts struct {
	Instances, Credentials map[string]int64
	Drift, Bindings        int64
	OldestOperation        time.Duration
}

// Watch adds the gauges that are read at each scrape.
func (m *Metrics) Watch(brokers func() []Broker, pool func() *pgxpool.Stat) {
	m.registry.MustRegister(gauges{brokers, pool})
}

type gauges struct {
	brokers func() []Broker
	pool    func() *pgxpool.Stat
}

// Describe sends nothing: which series exist depends on the configuration.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	// Labels come as names and values in turn.
	emit := func(kind prometheus.ValueType, name, help string, value float64, labels ...string) {
		set := prometheus.Labels{}
		for i := 0; i < len(labels); i += 2 {
			set[labels[i]] = labels[i+1]
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, set), kind, value)
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue

	for _, b := range g.brokers() {
		for _, u := range b.Upstreams {
			labels := []string{"broker", b.Name, "upstream", u.Name}
			emit(gauge, "osbproxy_upstream_up", "1 if the last call to the upstream showed it working, else 0.", number(u.Up), labels...)
			emit(gauge, "osbproxy_upstream_paused", "1 if the configuration pauses the upstream, else 0.", number(u.Paused), labels...)
			if !u.CatalogFetchedAt.IsZero() {
				emit(gauge, "osbproxy_catalog_age_seconds", "Time since the upstream last showed its catalog.", time.Since(u.CatalogFetchedAt).Seconds(), labels...)
			}
		}
		emit(gauge, "osbproxy_unusable_schemas", "Schemas of listed plans that cannot be used.", float64(b.UnusableSchemas), "broker", b.Name)
		for kind, n := range b.Conditions {
			emit(gauge, "osbproxy_conditions", "Conditions that stand, other than Ready.", float64(n), "broker", b.Name, "type", kind)
		}
		if b.Counts == nil {
			continue
		}
		for state, n := range b.Counts.Instances {
			emit(gauge, "osbproxy_instances", "Instances, by state.", float64(n), "broker", b.Name, "state", state)
		}
		for state, n := range b.Counts.Credentials {
			emit(gauge, "osbproxy_credentials", "Shared credentials, by state.", float64(n), "broker", b.Name, "state", state)
		}
		emit(gauge, "osbproxy_instances_with_drift", "Instances with a withheld value.", float64(b.Counts.Drift), "broker", b.Name)
		emit(gauge, "osbproxy_bindings", "Bindings on shared credentials.", float64(b.Counts.Bindings), "broker", b.Name)
		emit(gauge, "osbproxy_oldest_operation_age_seconds", "Age of the oldest provision, update or deprovision under way, or 0.", b.Counts.OldestOperation.Seconds(), "broker", b.Name)
	}

	pool := g.pool()
	const connections = "Database connections, by state."
	emit(gauge, "osbproxy_db_pool_connections", connections, float64(pool.AcquiredConns()), "state", "in_use")
	emit(gauge, "osbproxy_db_pool_connections", connections, float64(pool.IdleConns()), "state", "idle")
	emit(gauge, "osbproxy_db_pool_max_connections", "Size limit of the connection pool.", float64(pool.MaxConns()))
	emit(counter, "osbproxy_db_pool_acquires_total", "Connections taken from the pool.", float64(pool.AcquireCount()))
	emit(counter, "osbproxy_db_pool_wait_seconds_total", "Time spent waiting for a connection while the pool was empty.", pool.EmptyAcquireWaitTime().Seconds())
}
