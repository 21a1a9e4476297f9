package httpserver

import (
	"errors"
	"net/http"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
)

// metadataPath is where a client learns how to get a token, as RFC 9728 has it.
const metadataPath = "/.well-known/oauth-protected-resource"

func health(w http.ResponseWriter, _ *http.Request, _ *host.Session) error {
	return send(w, http.StatusOK, map[string]string{"status": "ok"})
}

// readiness may be asked by anyone, so it gives a cause only if that is the database's, whose messages name nothing.
func (s *Server) readiness(w http.ResponseWriter, r *http.Request, _ *host.Session) error {
	err := s.host.Ready(r.Context())
	if err == nil && stopping(r).Err() == nil {
		return health(w, r, nil)
	}
	s.opts.Logger.Log(r.Context(), host.LevelLifecycle, "not ready", "error", err)
	answer := map[string]string{"status": "not ready"}
	if errors.Is(err, host.ErrUnavailable) {
		answer["cause"] = err.Error()
	}
	return send(w, http.StatusServiceUnavailable, answer)
}

func (s *Server) metadata(w http.ResponseWriter, r *http.Request, _ *host.Session) error {
	settings := s.host.Config().Serve
	metadata := map[string]any{
		"resource":                 s.base(r) + strings.TrimPrefix(r.URL.Path, metadataPath),
		"resource_name":            "Drawbridge",
		"bearer_methods_supported": []string{"header"},
	}
	if settings.OIDC != nil {
		metadata["authorization_servers"] = []string{settings.OIDC.Issuer}
		metadata["scopes_supported"] = settings.OIDC.ClientScopes()
	}
	return send(w, http.StatusOK, metadata)
}

func (s *Server) metrics(w http.ResponseWriter, r *http.Request, session *host.Session) error {
	if !session.Actor().SeesWholeHost() {
		return actions.Errorf(host.ErrDenied,
			"the metrics count every tenant's work, so they are for an admin who has no tenant")
	}
	if s.opts.Metrics == nil {
		return actions.Errorf(host.ErrNotFound, "this host keeps no metrics")
	}
	s.opts.Metrics.ServeHTTP(w, r)
	return nil
}
