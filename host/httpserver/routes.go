package httpserver

import (
	"context"
	"net/http"
	"reflect"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/auth"
)

// A route that is not public names one of these sets of roles. The caller needs at least one role from that set.
var (
	agents    = auth.AgentRoles
	reviewers = []tool.Role{tool.Reviewer}
	admins    = []tool.Role{tool.Admin}
	auditors  = []tool.Role{tool.Reviewer, tool.Admin}
	everyone  = []tool.Role{tool.Viewer, tool.Operator, tool.Admin, tool.Reviewer}
)

// Routes returns all that the server answers.
func (s *Server) Routes() []Route {
	pages := []Route{
		public("GET /{$}", "Leads to the pages", toPages),
		public(host.PagesPath+"/", "The pages, which have their own sign-in", s.page),
	}
	if s.opts.PagesOnly {
		return pages
	}
	return append(s.programRoutes(), pages...)
}

// programRoutes is the one list of the API's routes. The OpenAPI document is made from it, and from the types that
// the handlers take and give. Most routes are made with [typed], which reads and writes the JSON for their handlers.
func (s *Server) programRoutes() []Route {
	openAPI := func(context.Context, *host.Session, string, none) (any, error) { return s.openAPI() }
	return []Route{
		public("GET /healthz", "Answers while the process lives", health),
		public("GET /readyz", "Answers 200 while the host can run scripts, and otherwise 503", s.readiness),
		public("GET "+metadataPath, "OAuth protected resource metadata", s.metadata),
		public("GET "+metadataPath+"/mcp", "The same, for MCP", s.metadata),
		raw("GET /metrics", "Prometheus metrics", admins, s.metrics).giving("text/plain"),
		raw("/mcp", "MCP over streamable HTTP", agents, s.mcp),
		typed("GET /openapi.json", "This document", everyone, openAPI),

		typed("GET /v1/search", "Find tools, documents and skills", agents, search),
		typed("GET /v1/tools", "List the tools that scripts can call", agents, listTools),
		alsoServingThreads(typed("GET /v1/documents/{id...}", "Read a document, or a thread or its file", agents, readDocument)),

		typed("POST /v1/runs", "Run a script until it ends or needs approval", agents, startRun),
		typed("GET /v1/runs", "List runs, newest first", everyone, listRuns),
		typed("GET /v1/runs/{id}", "Get a run, or wait for it", everyone, getRun),
		typed("GET /v1/runs/{id}/code", "Get a run's script", everyone, getCode),
		typed("POST /v1/runs/{id}/cancel", "End a run", everyone, cancelRun),

		typed("POST /v1/actions", "Ask for writes with no script", agents, submitRows),
		typed("GET /v1/actions", "List actions, newest first", everyone, listActions),
		typed("GET /v1/actions/{id}", "Get an action with every row", everyone, getAction),
		raw("GET /v1/actions/{id}/arrow", "Get an action's Arrow file", everyone, export).giving(arrowFile),
		typed("POST /v1/actions/{id}/approve", "Approve rows", reviewers, approve),
		typed("POST /v1/actions/{id}/reject", "Reject rows", reviewers, reject),
		typed("POST /v1/actions/{id}/skip", "Leave rows out, and let the others run", reviewers, skip),
		typed("POST /v1/actions/{id}/edit", "Give a pending row other arguments", reviewers, edit),
		typed("POST /v1/actions/{id}/resolve", "Settle a row whose outcome is unknown", reviewers, resolve),

		typed("GET /v1/threads", "List your threads, the latest used first", agents, listThreads),
		typed("GET /v1/threads/{id}", "Get a thread and its files, by its name", agents, getThread),
		typed("DELETE /v1/threads/{id}", "Delete a thread", agents, deleteThread),
		raw("GET /v1/threads/{id}/files/{path...}", "Get a thread's file", agents, getFile).giving(anyBytes),
		raw("PUT /v1/threads/{id}/files/{path...}", "Put a file into a thread", agents, putFile).
			givingJSON(reflect.TypeFor[host.FileInfo]()),

		typed("GET /v1/audit", "List or search the tenant's audit records, oldest first", auditors, listAudit),
	}
}

func toPages(w http.ResponseWriter, r *http.Request, _ *host.Session) error {
	http.Redirect(w, r, host.PagesPath+"/", http.StatusFound)
	return nil
}

func (s *Server) page(w http.ResponseWriter, r *http.Request, _ *host.Session) error {
	ctx, cancel := untilStopping(r.Context(), r)
	defer cancel()
	s.pages.ServeHTTP(w, r.WithContext(ctx))
	return nil
}
