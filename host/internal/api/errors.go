package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// These kinds of error come besides those of the packages actions and store. Their messages are safe to show.
var (
	// ErrUnauthenticated is a token, code or cookie that proves nothing.
	ErrUnauthenticated = errors.New("unauthenticated")
	// ErrTooMany is a request that would be served if its sender made fewer.
	ErrTooMany = errors.New("too many requests")
	// ErrClosed is a request to a host that has been closed.
	ErrClosed = errors.New("the host is stopping")
)

// An Outage is a failure of a service that the host depends on. Its message names the service, and is safe to show.
type Outage struct {
	Service string
	// Cause may describe the host's network, so it goes only to the log.
	Cause error
}

func (o *Outage) Error() string {
	return o.Service + " is not answering this host; try again in a moment. The host's log has the details"
}

// Is makes an outage an [actions.ErrUnavailable].
func (o *Outage) Is(kind error) bool { return kind == actions.ErrUnavailable }

// statuses has each kind of error whose message is written for the caller. The first that matches counts.
var statuses = []struct {
	kind   error
	status int
}{
	{ErrUnauthenticated, http.StatusUnauthorized},
	{actions.ErrDenied, http.StatusForbidden},
	{actions.ErrInvalid, http.StatusBadRequest},
	{store.ErrNotFound, http.StatusNotFound},
	{actions.ErrConflict, http.StatusConflict},
	{actions.ErrDamaged, http.StatusConflict},
	{ErrTooMany, http.StatusTooManyRequests},
	{ErrClosed, http.StatusServiceUnavailable},
	{actions.ErrUnavailable, http.StatusServiceUnavailable},
}

// busyLimits are those under which the same request fits later. Any other limit takes a smaller request.
var busyLimits = []string{"concurrent_runs", "runs_per_identity", "pending_actions"}

// statusOf is the one place that classifies an error. A failure of the host itself gets status 500.
func statusOf(err error) int {
	if limit, isLimit := errors.AsType[*sandbox.LimitError](err); isLimit {
		if slices.Contains(busyLimits, limit.Limit) {
			return http.StatusTooManyRequests
		}
		return http.StatusRequestEntityTooLarge
	}

	// These two refusals of the gate say more than any kind of error that wraps them.
	failure, isToolError := errors.AsType[*tool.Error](err)
	switch {
	case isToolError && failure.Kind == tool.RateLimited:
		return http.StatusTooManyRequests
	case isToolError && failure.Kind == tool.AccessDenied:
		return http.StatusForbidden
	}

	for _, known := range statuses {
		if errors.Is(err, known.kind) {
			return known.status
		}
	}

	switch {
	case isToolError && failure.Kind == tool.NotFound:
		return http.StatusNotFound
	case isToolError:
		return http.StatusBadGateway
	}
	return http.StatusInternalServerError
}

// An Explainer decides what a caller is told of an error.
type Explainer struct {
	// Redact takes secrets out of a message.
	Redact func(string) string
	// Log gets the failures of the host itself. Their messages may name paths, addresses or other tenants' servers.
	Log *slog.Logger
	// SeesConfig says that the caller can read the config, and so may be told of its faults.
	SeesConfig bool
}

// Explain returns an HTTP status for an error, and a message that is safe to show.
func (e Explainer) Explain(err error) (status int, message string) {
	if body, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over the max_body limit (%d bytes)", body.Limit)
	}

	if outage, isOutage := errors.AsType[*Outage](err); isOutage {
		e.Log.Warn(outage.Service+" is not answering", "error", e.Redact(outage.Cause.Error()))
	}

	status = statusOf(err)
	message = e.Redact(err.Error())
	switch {
	case status != http.StatusInternalServerError:
		return status, message
	case e.SeesConfig && errors.Is(err, config.ErrInvalid):
		return status, message
	case errors.Is(err, context.Canceled): // the caller has left, or the server is stopping
		return http.StatusServiceUnavailable, "the request was cancelled"
	}
	e.Log.Error("a request failed", "error", message)
	return status, "the host has failed; its log says why"
}
