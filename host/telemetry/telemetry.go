// Package telemetry turns what a host does into Prometheus metrics and OpenTelemetry spans.
// Neither holds arguments or results, and no metric names a tenant, an identity or a tool.
package telemetry

import (
	"context"
	"crypto/sha256"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
)

// A Telemetry implements [host.Observer], and serves its metrics. It is safe for concurrent use.
type Telemetry struct {
	http.Handler
	tracer trace.Tracer
	spans  sync.Map // run's id → the trace.Span of its attempt

	running                     prometheus.Gauge
	attempts, events            *prometheus.CounterVec
	attemptSeconds, callSeconds *prometheus.HistogramVec
}

// New returns a Telemetry. traces may be nil.
func New(traces trace.TracerProvider) *Telemetry {
	if traces == nil {
		traces = noop.NewTracerProvider()
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return metrics.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		buckets := prometheus.ExponentialBuckets(0.001, 4, 10)
		return metrics.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	return &Telemetry{
		Handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		tracer:  traces.Tracer("drawbridge"),
		running: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "drawbridge_runs_active",
			Help: "Runs that this host is driving.",
		}),
		attempts: counter("drawbridge_run_stops_total", "Times that a run ended, paused or was put down.",
			"status", "error_kind"),
		events: counter("drawbridge_events_total", "Calls, decisions and the other audited events.",
			"event", "outcome", "class"),
		attemptSeconds: histogram("drawbridge_run_seconds", "Time from taking a run up to its stop.", "status"),
		callSeconds:    histogram("drawbridge_call_seconds", "Time of a call through the bridge.", "event"),
	}
}

// parent puts all of a run's spans in one trace, whichever hosts make them.
func (t *Telemetry) parent(runID string) context.Context {
	if span, ok := t.spans.Load(runID); ok {
		return trace.ContextWithSpan(context.Background(), span.(trace.Span))
	}
	sum := sha256.Sum256([]byte(runID))
	ofRun := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID(sum[:16])})
	return trace.ContextWithSpanContext(context.Background(), ofRun)
}

// Began implements [host.Observer].
func (t *Telemetry) Began(runID string, at time.Time) {
	t.running.Inc()
	attributes := trace.WithAttributes(attribute.String("drawbridge.run_id", runID))
	_, span := t.tracer.Start(t.parent(runID), "run", trace.WithTimestamp(at), attributes)
	t.spans.Store(runID, span)
}

// Ended implements [host.Observer].
func (t *Telemetry) Ended(attempt host.Attempt) {
	status := string(attempt.Status)
	t.running.Dec()
	t.attempts.WithLabelValues(status, attempt.ErrorKind).Inc()
	t.attemptSeconds.WithLabelValues(status).Observe(time.Since(attempt.Began).Seconds())

	stored, hasSpan := t.spans.LoadAndDelete(attempt.RunID)
	if !hasSpan {
		return
	}
	span := stored.(trace.Span)
	span.SetAttributes(
		attribute.String("drawbridge.status", status),
		attribute.String("drawbridge.caller", attempt.Caller),
		attribute.String("drawbridge.tenant", attempt.Tenant),
	)
	if attempt.ErrorKind != "" {
		span.SetStatus(codes.Error, attempt.ErrorKind)
	}
	span.End()
}

// Audited implements [host.Observer].
func (t *Telemetry) Audited(r audit.Record) {
	t.events.WithLabelValues(string(r.Event), r.Outcome, r.Class).Inc()
	if r.Event == audit.Call || r.Event == audit.Execution {
		t.callSeconds.WithLabelValues(string(r.Event)).Observe(r.DurationMS / 1000)
	}
	if r.RunID == "" {
		return
	}
	_, span := t.tracer.Start(t.parent(r.RunID), string(r.Event), trace.WithTimestamp(r.Time), trace.WithAttributes(
		attribute.String("drawbridge.tool", r.Tool),
		attribute.String("drawbridge.outcome", r.Outcome),
		attribute.String("drawbridge.action_id", r.ActionID),
		attribute.Bool("drawbridge.look_ahead", r.LookAhead),
	))
	if r.Error != "" {
		span.SetStatus(codes.Error, r.Outcome)
	}
	span.End(trace.WithTimestamp(r.Time.Add(time.Duration(r.DurationMS * float64(time.Millisecond)))))
}
