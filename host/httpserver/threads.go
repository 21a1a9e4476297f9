package httpserver

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/drawbridge/drawbridge/host"
)

const anyBytes = "application/octet-stream"

type limitQuery struct {
	Limit int `json:"limit,omitempty"`
}

func listThreads(ctx context.Context, s *host.Session, _ string, in limitQuery) ([]host.Thread, error) {
	return s.Threads(ctx, listSize(in.Limit))
}

func getThread(ctx context.Context, s *host.Session, name string, _ none) (*host.ThreadContents, error) {
	return s.Thread(ctx, name)
}

func deleteThread(ctx context.Context, s *host.Session, name string, _ none) (none, error) {
	return none{}, s.DeleteThread(ctx, name)
}

// alsoServingThreads makes a route also answer the ids thread:NAME and thread:NAME/PATH, as the routes for threads do.
func alsoServingThreads(route Route) Route {
	serveDocument := route.serve
	serveThread := operation[none, *host.ThreadContents](getThread).serve
	route.serve = func(w http.ResponseWriter, r *http.Request, s *host.Session) error {
		id, isThread := strings.CutPrefix(r.PathValue("id"), "thread:")
		if !isThread {
			return serveDocument(w, r, s)
		}
		name, path, _ := strings.Cut(id, "/")
		r.SetPathValue("id", name)
		if path == "" {
			return serveThread(w, r, s)
		}
		r.SetPathValue("path", path)
		return getFile(w, r, s)
	}
	return route
}

// getFile never names a type that a browser would show, since a script made the file.
func getFile(w http.ResponseWriter, r *http.Request, s *host.Session) error {
	data, err := s.ReadFile(r.Context(), r.PathValue("id"), r.PathValue("path"))
	if err != nil {
		return err
	}
	sendBytes(w, anyBytes, data)
	return nil
}

func putFile(w http.ResponseWriter, r *http.Request, s *host.Session) error {
	data, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	info, err := s.WriteFile(r.Context(), r.PathValue("id"), r.PathValue("path"), data)
	if err != nil {
		return err
	}
	return send(w, http.StatusOK, info)
}
