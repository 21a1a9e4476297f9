package web

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"
)

// A network is a resolver and a dialer that reach only one loopback server, whatever they are asked for.
type network struct {
	server  *httptest.Server
	mu      sync.Mutex
	answers []string // for each lookup in turn; the last repeats
	dialled []string
}

func newNetwork(t *testing.T, answers ...string) *network {
	n := &network{answers: answers, server: httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
	}))}
	t.Cleanup(n.server.Close)
	return n
}

func (n *network) guard(allow ...Allowance) Guard {
	return Guard{Allow: allow, Key: "servers.a.allow_addresses",
		Resolve: func(context.Context, string) (addresses []netip.Addr, _ error) {
			n.mu.Lock()
			defer n.mu.Unlock()
			for text := range strings.FieldsSeq(n.answers[0]) {
				addresses = append(addresses, netip.MustParseAddr(text))
			}
			n.answers = n.answers[min(1, len(n.answers)-1):]
			return addresses, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.dialled = append(n.dialled, address)
			return net.Dial("tcp", n.server.Listener.Addr().String())
		}}
}

func refusal(t *testing.T, c *Client, address string) string {
	if _, err := c.Exchange(t.Context(), Request{URL: address}); err != nil {
		return err.Message
	}
	return ""
}

func TestEachKindOfAddressTakesItsOwnAllowance(t *testing.T) {
	for address, need := range map[string]Allowance{
		"93.184.216.34": "", "2606:4700::1": "",
		"127.0.0.1": Loopback, "127.9.9.9": Loopback, "::1": Loopback, "::ffff:127.0.0.1": Loopback,
		"10.0.0.1": Private, "172.16.0.1": Private, "192.168.1.1": Private, "100.64.0.1": Private, "fd12::1": Private,
		"169.254.169.254": "169.254.169.254", "::ffff:169.254.169.254": "169.254.169.254", "fe80::1%eth0": "fe80::1", "0.0.0.0": "0.0.0.0", "::": "::",
		"fd00:ec2::254": "fd00:ec2::254", "100.100.100.200": "100.100.100.200", "168.63.129.16": "168.63.129.16",
		"64:ff9b::a00:1": "64:ff9b::a00:1", "2002:a00:1::": "2002:a00:1::", "224.0.0.1": "224.0.0.1",
	} {
		n := newNetwork(t, address)
		var others []Allowance
		for _, other := range []Allowance{Loopback, Private} {
			if other != need {
				others = append(others, other)
			}
		}
		got := refusal(t, New(Options{Guard: n.guard(others...)}), "http://name.test")
		if need != "" && (!strings.Contains(got, "set servers.a.allow_addresses: ["+string(need)+"]") || n.dialled != nil) {
			t.Errorf("%s: %q, after dialling %v", address, got, n.dialled)
		}
		if got := refusal(t, New(Options{Guard: n.guard(need)}), "http://name.test"); got != "" {
			t.Errorf("%s, with %q allowed: %s", address, need, got)
		}
	}
}

func TestANameCannotBeRebound(t *testing.T) {
	n := newNetwork(t, "10.0.0.1 93.184.216.34", "10.0.0.1")
	c := New(Options{Guard: n.guard("10.1.0.0/16")})
	if first, second := refusal(t, c, "http://name.test"), refusal(t, c, "http://name.test"); first != "" || !strings.Contains(second, "private") {
		t.Errorf("%q, then %q", first, second)
	}
	if got := strings.Join(n.dialled, " "); got != "93.184.216.34:80" {
		t.Errorf("dialled %s", got)
	}
}

func TestTheTokenURLIsGuardedToo(t *testing.T) {
	n := newNetwork(t, "93.184.216.34")
	c := New(Options{Guard: n.guard(), OAuth: &OAuth{TokenURL: "http://10.0.0.1/token", ClientID: "a", ClientSecret: "b"}})
	if got := refusal(t, c, "http://name.test"); !strings.Contains(got, "private") || n.dialled != nil {
		t.Errorf("%q, after dialling %v", got, n.dialled)
	}
}

func TestAProxyIsReachedAndIsNoWayRound(t *testing.T) {
	n := newNetwork(t, "93.184.216.34")
	c := &Client{base: &http.Transport{}}
	n.guard().protect(c.base, http.ProxyURL(&url.URL{Scheme: "http", Host: "10.0.0.9:3128"}))
	if allowed, refused := refusal(t, c, "http://name.test"), refusal(t, c, "http://10.0.0.1"); allowed != "" || refused == "" || len(n.dialled) != 1 {
		t.Errorf("%q and %q, after dialling %v", allowed, refused, n.dialled)
	}
}
