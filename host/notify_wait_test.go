package host_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/drawbridge/drawbridge/host"
)

// A transcript collects what several goroutines write.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(line []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(line)
}

func (t *transcript) count(part string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Count(t.text.String(), part)
}

// listenForNotices notes the path of each notice. It answers one with ?wait= with a 429 and that Retry-After.
func listenForNotices(t *testing.T) (url string, paths *transcript) {
	paths = &transcript{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(paths, r.URL.Path)
		if wait := r.URL.Query().Get("wait"); wait != "" {
			w.Header().Set("Retry-After", wait)
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, paths
}

func TestANoticeWaitsForItsRecipientsSecret(t *testing.T) {
	url, paths := listenForNotices(t)
	f := start(t, fmt.Sprintf(`secrets: {key_file: key}
review:
  notify:
    ops: {webhook: %[1]s/ops, secret: "${secret:hook}", allow_addresses: *lo}
    team: {slack: %[1]s/team, allow_addresses: *lo}`, url))
	reload := func(err error) {
		f.check(err)
		f.check(f.host.Reload(f.host.Config()))
	}
	reload(f.host.SetSecret(t.Context(), "hook", "the first key"))
	f.serve()
	reload(f.host.RemoveSecret(t.Context(), "hook"))
	f.run(`send({"to": "a"})`, host.AwaitingApproval)
	eventually(t, "the action is announced", func() bool { return paths.count("/team") == 1 })
	equal(t, paths.count("/ops"), 0)

	reload(f.host.SetSecret(t.Context(), "hook", "the second key"))
	eventually(t, "the notice is sent", func() bool { return paths.count("/ops") == 1 })
}

func TestARecipientIsLeftAloneForAsLongAsItAsks(t *testing.T) {
	url, paths := listenForNotices(t)
	f, log := prepare(t), &transcript{}
	f.options.Logger = slog.New(slog.NewTextHandler(log, nil))
	f.open(fmt.Sprintf(`review:
  notify:
    seconds: {slack: "%[1]s/busy?wait=600", allow_addresses: *lo}
    endless: {slack: "%[1]s/busy?wait=99999999999999999999", allow_addresses: *lo}
    dated: {slack: "%[1]s/busy?wait=Fri,+01+Jan+2100+00:00:00+GMT", allow_addresses: *lo}
    team: {slack: %[1]s/team, allow_addresses: *lo}`, url))
	f.serve()
	for sent := 1; sent <= 3; sent++ {
		f.run(fmt.Sprintf(`send({"to": "%d"})`, sent), host.AwaitingApproval)
		eventually(t, "the action is announced", func() bool { return paths.count("/team") == sent })
	}
	eventually(t, "each refusal is logged", func() bool { return log.count("retry_in=") >= 3 })
	equal(t, log.count("retry_in=10m0s"), 1)
	equal(t, log.count("retry_in=30m0s"), 2)
	equal(t, paths.count("/busy"), 3)
}
