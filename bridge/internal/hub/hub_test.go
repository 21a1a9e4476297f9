package hub

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var (
	commit  = strings.Repeat("a", 40)
	content = strings.Repeat("0123456789", 200_000)
	pinned  = Model{Name: "acme/small", Commit: commit, Digests: map[string]string{"a/b": fmt.Sprintf("%x", sha256.Sum256([]byte(content)))}}
)

// A site is a hub on loopback, with an empty cache.
type site struct {
	*testing.T
	mu       sync.Mutex
	requests []string
	steps    []string
	// once, if set, answers the next request for a file.
	once http.HandlerFunc
}

func newSite(t *testing.T) *site {
	s := &site{T: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, strings.TrimSpace(r.URL.Path+" "+r.Header.Get("Range")+r.Header.Get("Authorization")))
		once := s.once
		s.once = nil
		s.mu.Unlock()
		switch {
		case once != nil:
			once(w, r)
		case r.URL.Path == "/api/models/acme/small":
			fmt.Fprintf(w, `{"sha": %q}`, commit)
		case r.URL.Path == filePath:
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL+"/")
	t.Setenv("HF_HOME", t.TempDir())
	for _, name := range []string{"HF_HUB_CACHE", "HF_TOKEN", "HF_HUB_OFFLINE"} {
		t.Setenv(name, "")
	}
	return s
}

var filePath = "/acme/small/resolve/" + commit + "/a/b"

// fetch expects the whole file where the hub's own client would put it, or else an error with some text.
func (s *site) fetch(model Model, wantError string) {
	s.Helper()
	client, err := FromEnvironment(func(step string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.steps = append(s.steps, step)
	})
	if err == nil {
		_, err = client.Fetch(s.Context(), model, []string{"a/b"})
	}
	data, missing := os.ReadFile(filepath.Join(os.Getenv("HF_HOME"), "hub/models--acme--small/snapshots", commit, "a/b"))
	if wantError == "" && (err != nil || string(data) != content) {
		s.Errorf("got %d bytes, and %v", len(data), err)
	}
	if wantError != "" && (missing == nil || !strings.Contains(fmt.Sprint(err), wantError)) {
		s.Errorf("got %d bytes and %v, want %q", len(data), err, wantError)
	}
}

func (s *site) wantRequests(want ...string) {
	s.Helper()
	if diff := cmp.Diff(want, s.requests); diff != "" {
		s.Error(diff)
	}
}

func TestAModelIsFetchedOnce(t *testing.T) {
	s := newSite(t)
	var fetching sync.WaitGroup
	for range 4 {
		fetching.Go(func() { s.fetch(pinned, "") })
	}
	fetching.Wait()
	t.Setenv("HF_HUB_OFFLINE", "1")
	s.fetch(pinned, "")
	s.wantRequests(filePath)
	if !slices.Contains(s.steps, "downloading the search model acme/small: 0% of 2.0 MB") {
		t.Error(s.steps)
	}
}

func TestANameStaysAtItsFirstCommit(t *testing.T) {
	s := newSite(t)
	t.Setenv("HF_TOKEN", "key\n")
	model, _ := Parse("acme/small")
	s.fetch(model, "")
	s.fetch(model, "")
	s.wantRequests("/api/models/acme/small Bearer key", filePath+" Bearer key")
}

func TestADownloadCarriesOn(t *testing.T) {
	s := newSite(t)
	s.once = func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		fmt.Fprint(w, content[:1001])
	}
	s.fetch(pinned, "unexpected EOF")
	s.fetch(pinned, "")
	s.wantRequests(filePath, filePath+" bytes=1000-")
}

func TestAFaultyHubLeavesNothingWrongInTheCache(t *testing.T) {
	for want, answer := range map[string]http.HandlerFunc{
		"not the pinned file": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") },
		"over 2.0 GiB":        func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9999999999") },
		"silent for 1s":       func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"HTTP 404; check":     http.NotFound,
	} {
		s := newSite(t)
		t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", map[bool]string{true: "1"}[strings.HasPrefix(want, "silent")])
		s.once = answer
		s.fetch(pinned, want)
		t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "")
		s.fetch(pinned, "")
	}
}

func TestOfflineSendsNothing(t *testing.T) {
	s := newSite(t)
	t.Setenv("HF_HUB_OFFLINE", "true")
	s.fetch(pinned, "HF_HUB_OFFLINE is set")
	s.wantRequests()
}

func TestAPathIsNoName(t *testing.T) {
	for _, text := range []string{"./a", "a/..", "../a", "/a/b", "a/b/c", "a", "a/b@main", `a\b`} {
		if _, ok := Parse(text); ok {
			t.Error(text)
		}
	}
}
