package web

import (
	"context"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/store"
)

// metrics starts counting and logging calls, and returns the handler that reports the counts.
func (s *Server) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	calls := add.NewCounterVec(prometheus.CounterOpts{Name: "rrscope_calls_total", Help: "Calls, by tool and outcome."},
		[]string{"tool", "outcome"})
	durations := add.NewHistogramVec(prometheus.HistogramOpts{
		Name: "rrscope_call_duration_seconds", Help: "How long calls took.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 10),
	}, []string{"tool"})
	refusals := add.NewCounterVec(prometheus.CounterOpts{Name: "rrscope_refusals_total", Help: "Requests turned away, by HTTP status."},
		[]string{"status"})
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "rrscope_running_calls", Help: "Calls and jobs under way."},
		func() float64 { return float64(s.running.Running()) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "rrscope_trace_bytes", Help: "Disk used by the service's own traces."},
		func() float64 { return float64(s.app.Traces.DiskUse()) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "rrscope_trace_room_bytes", Help: "What more traces can take, by the limit and the disk."},
		func() float64 {
			room, _ := host.MeasureRoom(s.app.Config) // a disk that cannot be measured has none
			return float64(room.Left())
		})
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "rrscope_live_replays", Help: "Live pairs of rr and gdb."},
		func() float64 { return float64(s.app.Sessions.Live()) })

	s.gate.Observe = func(status int) { refusals.WithLabelValues(strconv.Itoa(status)).Inc() }
	s.calls.Observe = func(row store.AuditRow) {
		tool := row.Tool
		if !s.calls.Has(tool) {
			tool = "other" // a caller must not be able to invent series
		}
		calls.WithLabelValues(tool, string(row.Outcome)).Inc()
		durations.WithLabelValues(tool).Observe(row.Duration.Seconds())
		slog.LogAttrs(context.Background(), slog.LevelInfo, "call", slog.String("tool", row.Tool), slog.String("token", row.Token),
			slog.String("session_id", row.SessionID), slog.String("outcome", string(row.Outcome)),
			slog.Float64("duration_ms", float64(row.Duration.Microseconds())/1000))
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
