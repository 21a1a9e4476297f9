package httpserver

import (
	"context"
	"io"
	"net/http"

	"github.com/drawbridge/drawbridge/host"
)

const anyBytes = "application/octet-stream"

type limitQuery struct {
	Limit int `json:"limit,omitempty"`
}

func listThreads(ctx context.Context, s *host.Session, _ string, in limitQuery) ([]host.Thread, error) {
	return s.Threads(ctx, listed(in.Limit))
}

func getThread(ctx context.Context, s *host.Session, name string, _ none) (*host.ThreadContents, error) {
	return s.Thread(ctx, name)
}

func deleteThread(ctx context.Context, s *host.Session, name string, _ none) (none, error) {
	return none{}, s.DeleteThread(ctx, name)
}

// getFile never names a type that a browser would show, since a script made the file.
func getFile(w http.ResponseWriter, r *http.Request, s *host.Session) error {
	data, err := s.ReadFile(r.Context(), r.PathValue("id"), r.PathValue("path"))
	if err == nil {
		w.Header().Set("Content-Type", anyBytes)
		_, _ = w.Write(data) // the client has gone
	}
	return err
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
