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

// A Telemetry implements [host.Observer], and serves its metrics.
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
	metrics, buckets := promauto.With(registry), prometheus.ExponentialBuckets(0.001, 4, 10)
	return &Telemetry{
		Handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), tracer: traces.Tracer("drawbridge"),
		running: metrics.NewGauge(prometheus.GaugeOpts{Name: "drawbridge_runs_active", Help: "Runs that this host is driving."}),
		attempts: metrics.NewCounterVec(prometheus.CounterOpts{Name: "drawbridge_run_stops_total", Help: "Times that a run ended, paused or was put down."},
			[]string{"status", "error_kind"}),
		events: metrics.NewCounterVec(prometheus.CounterOpts{Name: "drawbridge_events_total", Help: "Calls, decisions and the other audited events."},
			[]string{"event", "outcome", "class"}),
		attemptSeconds: metrics.NewHistogramVec(prometheus.HistogramOpts{Name: "drawbridge_run_seconds", Help: "Time from taking a run up to its stop.", Buckets: buckets},
			[]string{"status"}),
		callSeconds: metrics.NewHistogramVec(prometheus.HistogramOpts{Name: "drawbridge_call_seconds", Help: "Time of a call through the bridge.", Buckets: buckets},
			[]string{"event"}),
	}
}

// parent puts all of a run's spans in one trace, whichever hosts make them.
func (t *Telemetry) parent(runID string) context.Context {
	if span, ok := t.spans.Load(runID); ok {
		return trace.ContextWithSpan(context.Background(), span.(trace.Span))
	}
	sum := sha256.Sum256([]byte(runID))
	return trace.ContextWithSpanContext(context.Background(), trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID(sum[:16])}))
}

// Began implements [host.Observer].
func (t *Telemetry) Began(runID string, at time.Time) {
	t.running.Inc()
	_, span := t.tracer.Start(t.parent(runID), "run", trace.WithTimestamp(at), trace.WithAttributes(attribute.String("drawbridge.run_id", runID)))
	t.spans.Store(runID, span)
}

// Ended implements [host.Observer].
func (t *Telemetry) Ended(s host.Attempt) {
	t.running.Dec()
	t.attempts.WithLabelValues(string(s.Status), s.ErrorKind).Inc()
	t.attemptSeconds.WithLabelValues(string(s.Status)).Observe(time.Since(s.Began).Seconds())
	if stored, ok := t.spans.LoadAndDelete(s.RunID); ok {
		span := stored.(trace.Span)
		span.SetAttributes(attribute.String("drawbridge.status", string(s.Status)), attribute.String("drawbridge.caller", s.Caller), attribute.String("drawbridge.tenant", s.Tenant))
		if s.ErrorKind != "" {
			span.SetStatus(codes.Error, s.ErrorKind)
		}
		span.End()
	}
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
		attribute.String("drawbridge.tool", r.Tool), attribute.String("drawbridge.outcome", r.Outcome),
		attribute.String("drawbridge.action_id", r.ActionID), attribute.Bool("drawbridge.look_ahead", r.LookAhead)))
	if r.Error != "" {
		span.SetStatus(codes.Error, r.Outcome)
	}
	span.End(trace.WithTimestamp(r.Time.Add(time.Duration(r.DurationMS * float64(time.Millisecond)))))
}
