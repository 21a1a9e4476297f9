package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/sandbox"
)

func TestWhatACallerIsToldOfAnError(t *testing.T) {
	const hidden = "the host has failed; its log says why"
	denied := tool.Errorf(tool.AccessDenied, tool.NotSent, "no")
	faultyConfig := actions.Errorf(config.ErrInvalid, "no such file")
	for name, c := range map[string]struct {
		err        error
		seesConfig bool
		status     int
		message    string
	}{
		"a mistake":          {actions.Errorf(actions.ErrInvalid, "bad hunter2"), false, 400, "bad [secret]"},
		"a wrapped refusal":  {actions.Errorf(actions.ErrInvalid, "row 1: %w", denied), false, 403, "row 1: no"},
		"a closed host":      {ErrClosed, false, 503, "the host is stopping"},
		"a busy host":        {&sandbox.LimitError{Limit: "concurrent_runs"}, false, 429, "concurrent_runs"},
		"a large script":     {&sandbox.LimitError{Limit: "script"}, false, 413, "script"},
		"a large body":       {&http.MaxBytesError{Limit: 5}, false, 413, "max_body limit (5 bytes)"},
		"a caller who left":  {fmt.Errorf("reading: %w", context.Canceled), false, 503, "the request was cancelled"},
		"the host's failure": {errors.New("open /srv/state"), true, 500, hidden},
		"the config, remote": {faultyConfig, false, 500, hidden},
		"the config, local":  {faultyConfig, true, 500, "no such file"},
	} {
		var log strings.Builder
		explainer := Explainer{
			Redact:     strings.NewReplacer("hunter2", "[secret]").Replace,
			Log:        slog.New(slog.NewTextHandler(&log, nil)),
			SeesConfig: c.seesConfig,
		}
		status, message := explainer.Explain(c.err)
		if status != c.status || !strings.Contains(message, c.message) {
			t.Errorf("%s: got %d %q, want %d %q", name, status, message, c.status, c.message)
		}
		if isLogged := strings.Contains(log.String(), c.err.Error()); isLogged != (c.message == hidden) {
			t.Errorf("%s: the log has %q", name, log.String())
		}
	}
}
