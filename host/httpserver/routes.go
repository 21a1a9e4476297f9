package httpserver

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/mcpserver"
)

var (
	agents    = []tool.Role{tool.Viewer, tool.Operator, tool.Admin}
	reviewers = []tool.Role{tool.Reviewer}
	admins    = []tool.Role{tool.Admin}
	auditors  = []tool.Role{tool.Reviewer, tool.Admin}
	everyone  = []tool.Role{tool.Viewer, tool.Operator, tool.Admin, tool.Reviewer}
)

const arrowFile = "application/vnd.apache.arrow.file"

func (s *Server) routes() []Route {
	pages := []Route{
		{Method: "GET", Path: "/{$}", Summary: "Leads to the pages", Public: true, serve: toPages},
		{Path: host.PagesPath + "/", Summary: "The pages, which have their own sign-in", Public: true, serve: s.page},
	}
	if s.opts.PagesOnly {
		return pages
	}
	return append(s.programRoutes(), pages...)
}

func toPages(w http.ResponseWriter, r *http.Request, _ *host.Session) error {
	http.Redirect(w, r, host.PagesPath+"/", http.StatusFound)
	return nil
}

func (s *Server) page(w http.ResponseWriter, r *http.Request, _ *host.Session) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(stopping(r), cancel)()
	s.pages.ServeHTTP(w, r.WithContext(ctx))
	return nil
}

// programRoutes are those that the OpenAPI document describes.
func (s *Server) programRoutes() []Route {
	return []Route{
		{Method: "GET", Path: "/healthz", Summary: "Answers while the process lives", Public: true, serve: health},
		{Method: "GET", Path: "/readyz", Summary: "Answers 200 while the host can run scripts, and otherwise 503", Public: true, serve: s.readiness},
		{Method: "GET", Path: metadataPath, Summary: "OAuth protected resource metadata", Public: true, serve: s.metadata},
		{Method: "GET", Path: metadataPath + "/mcp", Summary: "The same, for MCP", Public: true, serve: s.metadata},
		{Method: "GET", Path: "/metrics", Summary: "Prometheus metrics", Roles: admins, media: "text/plain", serve: s.metrics},
		{Path: "/mcp", Summary: "MCP over streamable HTTP", Roles: agents, serve: s.mcp},
		api("GET /openapi.json", "This document", everyone, func(context.Context, *host.Session, string, none) (any, error) { return s.openAPI() }),

		api("GET /v1/search", "Find tools, documents and skills", agents, search),
		api("GET /v1/tools", "List the tools that scripts can call", agents, listTools),
		orThread(api("GET /v1/documents/{id...}", "Read a document, or a thread or its file", agents, readDocument)),

		api("POST /v1/runs", "Run a script until it ends or needs approval", agents, startRun),
		api("GET /v1/runs", "List runs, newest first", everyone, listRuns),
		api("GET /v1/runs/{id}", "Get a run, or wait for it", everyone, getRun),
		api("GET /v1/runs/{id}/code", "Get a run's script", everyone, getCode),
		api("POST /v1/runs/{id}/cancel", "End a run", everyone, cancelRun),

		api("POST /v1/actions", "Ask for writes with no script", agents, submitRows),
		api("GET /v1/actions", "List actions, newest first", everyone, listActions),
		api("GET /v1/actions/{id}", "Get an action with every row", everyone, getAction),
		{Method: "GET", Path: "/v1/actions/{id}/arrow", Summary: "Get an action's Arrow file", Roles: everyone, media: arrowFile, serve: export},
		api("POST /v1/actions/{id}/approve", "Approve rows", reviewers, approve),
		api("POST /v1/actions/{id}/reject", "Reject rows", reviewers, reject),
		api("POST /v1/actions/{id}/skip", "Leave rows out, and let the others run", reviewers, skip),
		api("POST /v1/actions/{id}/edit", "Give a pending row other arguments", reviewers, edit),
		api("POST /v1/actions/{id}/resolve", "Settle a row whose outcome is unknown", reviewers, resolve),

		api("GET /v1/threads", "List your threads, the latest used first", agents, listThreads),
		api("GET /v1/threads/{id}", "Get a thread and its files, by its name", agents, getThread),
		api("DELETE /v1/threads/{id}", "Delete a thread", agents, deleteThread),
		{Method: "GET", Path: "/v1/threads/{id}/files/{path...}", Summary: "Get a thread's file", Roles: agents, media: anyBytes, serve: getFile},
		{Method: "PUT", Path: "/v1/threads/{id}/files/{path...}", Summary: "Put a file into a thread", Roles: agents, out: reflect.TypeFor[host.FileInfo](), serve: putFile},

		api("GET /v1/audit", "List the tenant's audit records, oldest first", auditors, listAudit),
	}
}

func health(w http.ResponseWriter, _ *http.Request, _ *host.Session) error {
	return send(w, http.StatusOK, map[string]string{"status": "ok"})
}

// readiness gives a reason only if it is the database's, whose messages name nothing. Anyone may ask.
func (s *Server) readiness(w http.ResponseWriter, r *http.Request, _ *host.Session) error {
	if err := s.host.Ready(r.Context()); err != nil || stopping(r).Err() != nil {
		s.opts.Logger.Log(r.Context(), host.LevelLifecycle, "not ready", "error", err)
		answer := map[string]string{"status": "not ready"}
		if errors.Is(err, host.ErrUnavailable) {
			answer["cause"] = err.Error()
		}
		return send(w, http.StatusServiceUnavailable, answer)
	}
	return health(w, r, nil)
}

func (s *Server) metadata(w http.ResponseWriter, r *http.Request, _ *host.Session) error {
	metadata := map[string]any{"resource": s.base(r) + strings.TrimPrefix(r.URL.Path, metadataPath), "resource_name": "Drawbridge", "bearer_methods_supported": []string{"header"}}
	if oidc := s.host.Config().Serve.OIDC; oidc != nil {
		metadata["authorization_servers"] = []string{oidc.Issuer}
		metadata["scopes_supported"] = oidc.ClientScopes()
	}
	return send(w, http.StatusOK, metadata)
}

func (s *Server) metrics(w http.ResponseWriter, r *http.Request, session *host.Session) error {
	if !session.SeesWholeHost() {
		return actions.Errorf(host.ErrDenied, "the metrics count every tenant's work, so they are for an admin who has no tenant")
	}
	if s.opts.Metrics == nil {
		return actions.Errorf(host.ErrNotFound, "this host keeps no metrics")
	}
	s.opts.Metrics.ServeHTTP(w, r)
	return nil
}

// mcp keeps no MCP session, which serves every version of the protocol: each request stands on its own token.
func (s *Server) mcp(w http.ResponseWriter, r *http.Request, session *host.Session) error {
	server, err := mcpserver.New(session, s.opts.Version)
	if err != nil {
		return err
	}
	var messages atomic.Int64
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if messages.Add(1) > 1 { // an older protocol can batch them
				if err := s.count(session); err != nil {
					return nil, err
				}
			}
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(stopping(r), cancel)()
			defer context.AfterFunc(r.Context(), cancel)()
			return next(ctx, method, request)
		}
	})
	mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: int64(s.host.Config().Serve.MaxBody),
		DisableLocalhostProtection: true, // checkSite has done that, and allows for a proxy
	}).ServeHTTP(w, r)
	return nil
}

func export(w http.ResponseWriter, r *http.Request, s *host.Session) error {
	data, err := s.Export(r.Context(), r.PathValue("id"))
	if err == nil {
		w.Header().Set("Content-Type", arrowFile)
		_, _ = w.Write(data) // the client has gone
	}
	return err
}
