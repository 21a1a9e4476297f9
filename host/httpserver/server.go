// Package httpserver offers a host over HTTP: MCP, a JSON API, the pages, and routes for those who operate it.
//
// Every request passes the checks in guard.go, and then one of the routes that routes.go lists. A handler acts only
// through the [host.Session] of the request's token. A [Server] is safe for concurrent use.
package httpserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/inbox"
)

const shutdownTime = 10 * time.Second

// Options configure [New]. The zero value logs nothing, and has no metrics.
type Options struct {
	Logger  *slog.Logger
	Metrics http.Handler
	Version string
	// PagesOnly leaves out MCP and the API.
	PagesOnly bool
	// SignInCommand is as in [inbox.Options].
	SignInCommand string
}

// A Server is an [http.Handler]. It reads the host's config at each request, so a reload applies at once.
type Server struct {
	host    *host.Host
	opts    Options
	mux     *http.ServeMux
	rates   bridge.Rates
	pages   http.Handler
	load    load
	openAPI func() (any, error)
}

// New returns a server. Something else must call the host's Serve.
func New(h *host.Host, opts Options) *Server {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	s := &Server{host: h, opts: opts, mux: http.NewServeMux(), load: load{byIdentity: map[string]int64{}}}
	s.pages = inbox.New(h, inbox.Options{Logger: opts.Logger, SignInCommand: opts.SignInCommand})
	s.openAPI = sync.OnceValues(s.describe)
	for _, route := range s.Routes() {
		s.mux.Handle(strings.TrimSpace(route.Method+" "+route.Path), s.guarded(route))
	}
	return s
}

// Listen refuses an address on which tokens would cross a network in the clear, or on which no Host could be checked.
func Listen(address string, settings config.Serve) (net.Listener, error) {
	if strings.HasPrefix(address, ":") && settings.URL == "" {
		address = "127.0.0.1" + address
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, actions.Errorf(host.ErrInvalid, "%w", err)
	}
	isLoopback := listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	if !isLoopback && settings.URL == "" {
		listener.Close()
		return nil, actions.Errorf(config.ErrInvalid, "to listen beyond loopback, set serve.url to the address that "+
			"clients use, and either serve.tls or a reverse proxy that has TLS")
	}
	if settings.TLS == nil {
		return listener, nil
	}
	// Reading the files for each connection takes a renewed certificate with no restart.
	load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := tls.LoadX509KeyPair(settings.TLS.Cert, settings.TLS.Key)
		return &certificate, err
	}
	if _, err := load(nil); err != nil {
		listener.Close()
		return nil, actions.Errorf(config.ErrInvalid, "serve.tls: %w", err)
	}
	return tls.NewListener(listener, &tls.Config{GetCertificate: load, MinVersion: tls.VersionTLS12}), nil
}

// Serve serves until ctx ends. Requests that are waiting then get their run as it stands.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	base := context.WithValue(context.Background(), stoppingKey{}, ctx)
	server := &http.Server{
		Handler:           s,
		BaseContext:       func(net.Listener) context.Context { return base },
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      3 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.opts.Logger.Handler(), host.LevelRequest),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving HTTP: %w", err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTime)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

// stoppingKey holds the context that ends when the server starts to stop.
type stoppingKey struct{}

func stopping(r *http.Request) context.Context {
	if ctx, ok := r.Context().Value(stoppingKey{}).(context.Context); ok {
		return ctx
	}
	return context.Background()
}

// untilStopping returns a context that also ends when the request's server starts to stop.
func untilStopping(ctx context.Context, r *http.Request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	unregister := context.AfterFunc(stopping(r), cancel)
	return ctx, func() {
		unregister()
		cancel()
	}
}
