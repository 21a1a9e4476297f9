package httpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host"
)

const (
	metadataPath = "/.well-known/oauth-protected-resource"
	// failuresPerMinute is how often one address is told why its token is refused. A request with none is always told where to get one.
	failuresPerMinute = 60
)

var errTooMany = errors.New("too many requests")

// A reply remembers its status, for the log.
type reply struct {
	http.ResponseWriter
	status   int
	identity string
}

func (r *reply) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *reply) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// ServeHTTP checks where a request comes from before it looks at its route.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began, logged := time.Now(), &reply{ResponseWriter: w, status: http.StatusOK}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err := s.checkSite(w, r); err != nil {
		s.fail(logged, r, err)
	} else if r.Method == http.MethodOptions {
		logged.WriteHeader(http.StatusNoContent)
	} else {
		s.mux.ServeHTTP(logged, r)
	}
	s.opts.Logger.Log(r.Context(), host.LevelRequest, "request", "route", r.Pattern, "status", logged.status, "identity", logged.identity, "duration", time.Since(began))
}

// base is the address by which clients reach the server.
func (s *Server) base(r *http.Request) string {
	if public := s.host.Config().Serve.URL; public != "" {
		return public
	} else if r.TLS != nil {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// checkSite keeps out a page on another site, also one whose name has been pointed at this machine.
func (s *Server) checkSite(w http.ResponseWriter, r *http.Request) error {
	settings, name := s.host.Config().Serve, (&url.URL{Host: r.Host}).Hostname()
	public, _ := url.Parse(settings.URL) // the config has checked it
	// An address cannot be rebound, and is what a health check uses.
	if _, notAddress := netip.ParseAddr(name); notAddress != nil && name != "localhost" && (name == "" || !strings.EqualFold(name, public.Hostname())) {
		return actions.Errorf(host.ErrDenied, "the Host header names another site; if clients use that name, the owner must set serve.url")
	}
	switch origin := r.Header.Get("Origin"); {
	case origin == "" || origin == s.base(r):
	case slices.Contains(settings.Origins, origin):
		w.Header().Set("Access-Control-Allow-Origin", origin)
		w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
		w.Header().Set("Access-Control-Allow-Methods", "GET, POST, PUT, DELETE")
		w.Header().Set("Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After")
	default:
		return actions.Errorf(host.ErrDenied, "the Origin header names another site; if its pages are trusted, the owner must add it to serve.origins")
	}
	return nil
}

// guarded is the one way to a route's handler.
func (s *Server) guarded(route Route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var session *host.Session
		var err error
		if !route.Public {
			session, err = s.admit(r, route.Roles)
		}
		if session != nil {
			w.(*reply).identity = session.Name()
		}
		if limit := int64(s.host.Config().Serve.MaxBody); err == nil && r.ContentLength > limit {
			err = &http.MaxBytesError{Limit: limit}
		} else if err == nil {
			r.Body = http.MaxBytesReader(w, r.Body, limit)
			err = s.weighed(w, r, route, session)
		}
		if err != nil {
			s.fail(w, r, err)
		}
	}
}

func (s *Server) weighed(w http.ResponseWriter, r *http.Request, route Route, session *host.Session) error {
	if session != nil {
		release, err := s.load.take(session.Name(), r, int64(s.host.Config().Serve.MaxBody))
		if err != nil {
			return err
		}
		defer release()
	}
	return route.serve(w, r, session)
}

func (s *Server) admit(r *http.Request, roles []tool.Role) (*host.Session, error) {
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		bearer = ""
	}
	session, err := s.host.Authenticate(r.Context(), strings.TrimSpace(bearer))
	if address, _, _ := net.SplitHostPort(r.RemoteAddr); bearer != "" && errors.Is(err, host.ErrUnauthenticated) && !s.rates.Allow("address "+address, failuresPerMinute) {
		return nil, actions.Errorf(errTooMany, "too many requests from this address have had no valid token")
	} else if err != nil {
		return nil, err
	}
	switch has, err := session.Roles(), s.count(session); {
	case err != nil:
		return session, err
	case !slices.ContainsFunc(has, func(role tool.Role) bool { return slices.Contains(roles, role) }):
		return session, actions.Errorf(host.ErrDenied, "%s, with roles %v, may not use this route, which takes one of %v", session.Name(), has, roles)
	}
	return session, nil
}

func (s *Server) count(session *host.Session) error {
	if perMinute := s.host.Config().Serve.RequestsPerMinute; !s.rates.Allow("identity "+session.Name(), perMinute) {
		return actions.Errorf(errTooMany, "%s has reached the requests_per_minute limit (%d); wait a few seconds", session.Name(), perMinute)
	}
	return nil
}

// A Problem is the body of every error.
type Problem struct {
	Error struct {
		Message string `json:"message"`
	} `json:"error"`
}

// fail is the one place where errors become statuses.
func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	var problem Problem
	status := http.StatusInternalServerError
	problem.Error.Message = s.host.Redact(err.Error())
	for kind, code := range map[error]int{
		host.ErrInvalid: http.StatusBadRequest, host.ErrUnauthenticated: http.StatusUnauthorized, host.ErrDenied: http.StatusForbidden,
		host.ErrNotFound: http.StatusNotFound, host.ErrConflict: http.StatusConflict, actions.ErrDamaged: http.StatusConflict,
		errTooMany: http.StatusTooManyRequests, host.ErrClosed: http.StatusServiceUnavailable, host.ErrUnavailable: http.StatusServiceUnavailable,
	} {
		if errors.Is(err, kind) {
			status = code
		}
	}
	tooLarge, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	failure, isToolError := errors.AsType[*tool.Error](err)
	switch refused := host.Refused(err); {
	case isTooLarge:
		status, problem.Error.Message = http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over the max_body limit (%d bytes)", tooLarge.Limit)
	case refused != nil && slices.Contains([]string{"concurrent_runs", "runs_per_identity", "pending_actions"}, refused.Error.Limit), isToolError && failure.Kind == tool.RateLimited:
		status = http.StatusTooManyRequests
	case refused != nil:
		status = http.StatusRequestEntityTooLarge
	case isToolError && failure.Kind == tool.AccessDenied:
		status = http.StatusForbidden
	case status != http.StatusInternalServerError:
	case isToolError && failure.Kind == tool.NotFound:
		status = http.StatusNotFound
	case isToolError:
		status = http.StatusBadGateway
	case errors.Is(err, context.Canceled): // the caller has left, or the server is stopping
		status, problem.Error.Message = http.StatusServiceUnavailable, "the request was cancelled"
	default:
		s.opts.Logger.Error("a request failed", "route", r.Pattern, "error", problem.Error.Message)
		problem.Error.Message = "the host has failed; its log says why"
	}
	switch status {
	case http.StatusUnauthorized:
		challenge := fmt.Sprintf("Bearer resource_metadata=%q", s.base(r)+metadataPath+"/mcp")
		if oidc := s.host.Config().Serve.OIDC; oidc != nil {
			challenge += fmt.Sprintf(", scope=%q", strings.Join(oidc.ClientScopes(), " "))
		}
		w.Header().Set("WWW-Authenticate", challenge)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "5")
	}
	_ = send(w, status, problem) // a Problem cannot fail
}

// send returns only an error that comes before the reply has begun.
func send(w http.ResponseWriter, status int, value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = w.Write(append(data, '\n')) // the client has gone
	}
	return err
}
