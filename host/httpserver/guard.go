package httpserver

import (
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
	"github.com/drawbridge/drawbridge/host/internal/api"
)

// failuresPerMinute is how often one address is told why its token is refused. A request with no token is always told
// where to get one.
const failuresPerMinute = 60

// A loggedReply remembers what the log says of a request.
type loggedReply struct {
	http.ResponseWriter
	status   int
	identity string
}

func (r *loggedReply) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *loggedReply) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// ServeHTTP checks where a request comes from before it looks at its route.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	reply := &loggedReply{ResponseWriter: w, status: http.StatusOK}
	reply.Header().Set("Cache-Control", "no-store")
	reply.Header().Set("X-Content-Type-Options", "nosniff")

	switch err := s.checkSite(reply, r); {
	case err != nil:
		s.fail(reply, r, err)
	case r.Method == http.MethodOptions:
		reply.WriteHeader(http.StatusNoContent)
	default:
		s.mux.ServeHTTP(reply, r)
	}
	s.opts.Logger.Log(r.Context(), host.LevelRequest, "request",
		"route", r.Pattern, "status", reply.status, "identity", reply.identity, "duration", time.Since(began))
}

func (s *Server) base(r *http.Request) string { return api.BaseURL(s.host.Config().Serve.URL, r) }

// checkSite keeps out a page on another site, also one whose name has been pointed at this machine.
// For an origin that the owner trusts, it sets the headers that let its pages in.
func (s *Server) checkSite(w http.ResponseWriter, r *http.Request) error {
	settings := s.host.Config().Serve
	if !isOwnHost(r.Host, settings.URL) {
		return actions.Errorf(host.ErrDenied,
			"the Host header names another site; if clients use that name, the owner must set serve.url")
	}
	origin := r.Header.Get("Origin")
	if origin == "" || origin == s.base(r) {
		return nil
	}
	if !slices.Contains(settings.Origins, origin) {
		return actions.Errorf(host.ErrDenied,
			"the Origin header names another site; if its pages are trusted, the owner must add it to serve.origins")
	}
	w.Header().Set("Access-Control-Allow-Origin", origin)
	w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	w.Header().Set("Access-Control-Allow-Methods", "GET, POST, PUT, DELETE")
	w.Header().Set("Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After")
	return nil
}

// isOwnHost reports whether a Host header names this server. Any IP address does, since an address cannot be pointed
// elsewhere, and is what a health check uses.
func isOwnHost(header, publicURL string) bool {
	name := (&url.URL{Host: header}).Hostname()
	if _, err := netip.ParseAddr(name); err == nil || name == "localhost" {
		return true
	}
	public, _ := url.Parse(publicURL) // the config has checked it
	return name != "" && strings.EqualFold(name, public.Hostname())
}

// guarded is the one way to a route's handler.
func (s *Server) guarded(route Route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := s.serveRoute(w.(*loggedReply), r, route); err != nil {
			s.fail(w, r, err)
		}
	}
}

// serveRoute checks who is asking, how often, and how much they send. Then it calls the route's handler.
func (s *Server) serveRoute(w *loggedReply, r *http.Request, route Route) error {
	if route.Public {
		if err := s.boundBody(w, r); err != nil {
			return err
		}
		return route.serve(w, r, nil)
	}

	session, err := s.authenticate(r)
	if err != nil {
		return err
	}
	w.identity = session.Name()
	if err := s.countRequest(session); err != nil {
		return err
	}
	if err := checkRoles(session, route.Roles); err != nil {
		return err
	}
	if err := s.boundBody(w, r); err != nil {
		return err
	}
	release, err := s.load.take(session.Name(), weightOf(r, int64(s.host.Config().Serve.MaxBody)))
	if err != nil {
		return err
	}
	defer release()
	return route.serve(w, r, session)
}

func (s *Server) authenticate(r *http.Request) (*host.Session, error) {
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		bearer = ""
	}
	session, err := s.host.Authenticate(r.Context(), strings.TrimSpace(bearer))
	if isBadToken := bearer != "" && errors.Is(err, host.ErrUnauthenticated); isBadToken {
		address, _, _ := net.SplitHostPort(r.RemoteAddr)
		if !s.rates.Allow("address "+address, failuresPerMinute) {
			return nil, actions.Errorf(api.ErrTooMany, "too many requests from this address have had no valid token")
		}
	}
	return session, err
}

func (s *Server) countRequest(session *host.Session) error {
	perMinute := s.host.Config().Serve.RequestsPerMinute
	if !s.rates.Allow("identity "+session.Name(), perMinute) {
		return actions.Errorf(api.ErrTooMany,
			"%s has reached the requests_per_minute limit (%d); wait a few seconds", session.Name(), perMinute)
	}
	return nil
}

func checkRoles(session *host.Session, wanted []tool.Role) error {
	has := session.Actor().Roles()
	if !slices.ContainsFunc(has, func(role tool.Role) bool { return slices.Contains(wanted, role) }) {
		return actions.Errorf(host.ErrDenied,
			"%s, with roles %v, may not use this route, which takes one of %v", session.Name(), has, wanted)
	}
	return nil
}

// boundBody refuses a body that is declared too large, and makes reading any other fail at the limit.
func (s *Server) boundBody(w http.ResponseWriter, r *http.Request) error {
	limit := int64(s.host.Config().Serve.MaxBody)
	if r.ContentLength > limit {
		return &http.MaxBytesError{Limit: limit}
	}
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	return nil
}

// A Problem is the body of every error.
type Problem struct {
	Error struct {
		Message string `json:"message"`
	} `json:"error"`
}

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	explainer := api.Explainer{Redact: s.host.Parts().Bridge.Redact, Log: s.opts.Logger.With("route", r.Pattern)}
	status, message := explainer.Explain(err)
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", s.challenge(r))
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "5")
	}
	var problem Problem
	problem.Error.Message = message
	_ = send(w, status, problem) // a Problem cannot fail
}

// challenge tells a client where to learn how to get a token.
func (s *Server) challenge(r *http.Request) string {
	challenge := fmt.Sprintf("Bearer resource_metadata=%q", s.base(r)+metadataPath+"/mcp")
	if oidc := s.host.Config().Serve.OIDC; oidc != nil {
		challenge += fmt.Sprintf(", scope=%q", strings.Join(oidc.ClientScopes(), " "))
	}
	return challenge
}
