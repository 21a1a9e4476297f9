package host_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/drawbridge/drawbridge/host"
)

func TestNoticesAreSignedRetriedAndHoldNoArguments(t *testing.T) {
	var mu sync.Mutex
	got := map[string][]string{}
	var ids []string
	hooks := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		if r.URL.Path == "/hook" {
			mac := hmac.New(sha256.New, []byte("a signing key"))
			fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
			if r.Header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
				t.Errorf("the signature is wrong: %v", r.Header)
			}
			if ids = append(ids, r.Header.Get("Webhook-Id")); len(ids) == 1 {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
		}
		got[r.URL.Path] = append(got[r.URL.Path], string(body))
	}))
	t.Cleanup(hooks.Close)
	yaml := fmt.Sprintf(`serve: {url: "https://drawbridge.example"}
limits: {approval_ttl: 16s}
review:
  remind: 8s
  notify:
    ops: {webhook: %[1]s/hook, secret: whsec_%[2]s, allow_addresses: *lo}
    team: {slack: %[1]s/slack, allow_addresses: *lo}
    others: {slack: %[1]s/others, tenants: [zenith], allow_addresses: *lo}
    unguarded: {slack: %[1]s/unguarded}`, hooks.URL, base64.StdEncoding.EncodeToString([]byte("a signing key")))
	f := start(t, yaml)
	f.approve(f.run(`send({"to": "decided before any host served"})`, host.AwaitingApproval), host.Completed)
	report := f.run(`send({"to": "confidential"}, reason="confidential")`, host.AwaitingApproval)
	f.serve()
	f.open(yaml) // a second host sends nothing again
	f.serve()
	eventually(t, "both are reminded", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(got["/hook"]) >= 2 && len(got["/slack"]) >= 2
	})
	mu.Lock()
	defer mu.Unlock()
	link := "https://drawbridge.example/review/actions/" + report.Action.ID
	equal(t, report.Action.ReviewURL, link)
	contains(t, got["/hook"][0], `"type":"action.pending"`, link, `"tools":{"mcp:m:send":1}`)
	contains(t, got["/hook"][1], `"type":"action.expiring"`)
	contains(t, got["/slack"][0], "needs review", link, "1 × send on m")
	contains(t, got["/slack"][1], "about to expire")
	if len(got) != 2 || len(ids) != 3 || ids[0] != ids[1] || len(got["/slack"]) != 2 || strings.Contains(fmt.Sprint(got), "confidential") {
		t.Errorf("ids %v, and notices %v", ids, got)
	}
}
