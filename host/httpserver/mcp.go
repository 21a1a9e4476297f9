package httpserver

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/mcpserver"
)

// mcp keeps no MCP session, which serves every version of the protocol: each request stands on its own token.
func (s *Server) mcp(w http.ResponseWriter, r *http.Request, session *host.Session) error {
	server, err := mcpserver.New(session, s.opts.Version)
	if err != nil {
		return err
	}
	server.AddReceivingMiddleware(s.perMessage(r, session))
	options := &mcp.StreamableHTTPOptions{
		Stateless:                  true,
		JSONResponse:               true,
		MaxRequestBodyBytes:        int64(s.host.Config().Serve.MaxBody),
		DisableLocalhostProtection: true, // checkSite has done that, and allows for a proxy
	}
	mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options).ServeHTTP(w, r)
	return nil
}

// perMessage ends each message's work with the HTTP request. Older versions of the protocol can send several messages
// in one request, so each after the first counts against the rate limit too.
func (s *Server) perMessage(r *http.Request, session *host.Session) mcp.Middleware {
	var messages atomic.Int64
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if messages.Add(1) > 1 {
				if err := s.countRequest(session); err != nil {
					return nil, err
				}
			}
			ctx, cancel := untilStopping(ctx, r)
			defer cancel()
			defer context.AfterFunc(r.Context(), cancel)()
			return next(ctx, method, request)
		}
	}
}
