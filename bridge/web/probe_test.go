package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

func TestAProbeIsGuardedAndSendsNoRequest(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the server got %s %s", r.Method, r.URL)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()

	_, err := New(Options{}).Probe(t.Context(), server.URL)
	if err == nil || !strings.Contains(err.Error(), "is a loopback address") {
		t.Errorf("with no allowance: %v", err)
	}

	allowed := Options{Guard: Guard{Allow: []Allowance{Loopback}}}
	_, err = New(allowed).Probe(t.Context(), server.URL)
	if err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("with an unknown authority: %v", err)
	}

	trusting := New(allowed)
	trusting.base.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	if health, err := trusting.Probe(t.Context(), server.URL); health != tool.Reachable {
		t.Errorf("with a known authority: %q, %v", health, err)
	}
}
