package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"code.dny.dev/ssrf"
)

// An Allowance is "loopback", "private", an IP address or a CIDR range.
type Allowance string

// The named allowances. Neither covers a link-local or metadata address.
const (
	Loopback Allowance = "loopback"
	Private  Allowance = "private"
)

var (
	public      = ssrf.New(ssrf.WithAnyPort())
	sharedSpace = netip.MustParsePrefix("100.64.0.0/10")
	// metadata has the clouds' addresses for instance credentials that are not link-local.
	metadata = []netip.Addr{netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("100.100.100.200"), netip.MustParseAddr("168.63.129.16")}
)

// Valid reports whether the allowance can be read.
func (a Allowance) Valid() bool {
	_, notAddress := netip.ParseAddr(string(a))
	_, notRange := netip.ParsePrefix(string(a))
	return a == Loopback || a == Private || notAddress == nil || notRange == nil
}

// needed returns the allowance that an address takes, or "" if it is public.
func needed(address netip.Addr) (a Allowance, kind string) {
	switch {
	case slices.Contains(metadata, address):
		return Allowance(address.String()), "a cloud metadata"
	case address.IsLoopback():
		return Loopback, "a loopback"
	case address.IsPrivate() || sharedSpace.Contains(address):
		return Private, "a private"
	case public.Safe(map[bool]string{true: "tcp4", false: "tcp6"}[address.Is4()], netip.AddrPortFrom(address, 443).String(), nil) != nil:
		return Allowance(address.String()), "a link-local or reserved"
	}
	return "", ""
}

// A Guard keeps a client to public addresses, and those that the owner has allowed.
type Guard struct {
	Allow []Allowance
	// Key is the config key that a refusal tells the owner to set.
	Key string
	// Resolve and Dial are the system's if nil.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

func (g Guard) check(host string, address netip.Addr) error {
	address = address.Unmap().WithZone("")
	need, kind := needed(address)
	if need == "" || slices.ContainsFunc(g.Allow, func(a Allowance) bool {
		exact, _ := netip.ParseAddr(string(a))
		within, _ := netip.ParsePrefix(string(a))
		return a == need || exact == address || within.Contains(address)
	}) {
		return nil
	}
	if host != address.String() {
		host = fmt.Sprintf("%s (%s)", host, address)
	}
	return fmt.Errorf("%s is %s address; if that is meant, the owner must set %s: [%s]", host, kind, g.Key, need)
}

// permitted returns a host's addresses that may be dialled, or why there are none.
func (g Guard) permitted(ctx context.Context, host string) (permitted []netip.Addr, refusal, err error) {
	literal, err := netip.ParseAddr(host)
	addresses := []netip.Addr{literal}
	if err != nil && g.Resolve != nil {
		addresses, err = g.Resolve(ctx, host)
	} else if err != nil {
		addresses, err = net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	}
	for _, address := range addresses {
		if why := g.check(host, address); why != nil {
			refusal = why
		} else {
			permitted = append(permitted, address)
		}
	}
	return permitted, refusal, err
}

func (g Guard) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if g.Dial != nil {
		return g.Dial(ctx, network, address)
	}
	return (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// protect makes a transport dial only an address that it has just checked, so a name cannot change in between.
func (g Guard) protect(t *http.Transport, proxyFor func(*http.Request) (*url.URL, error)) {
	var proxies sync.Map // the addresses of the owner's own proxies, as keys
	t.Proxy = func(r *http.Request) (*url.URL, error) {
		proxy, err := proxyFor(r)
		if proxy == nil {
			return nil, err
		}
		proxies.Store(net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), defaultPorts[proxy.Scheme])), true)
		// The proxy does the dialling, and may know names that this machine does not.
		_, refusal, _ := g.permitted(r.Context(), r.URL.Hostname())
		return proxy, refusal
	}
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		host, port, err := net.SplitHostPort(address)
		if _, isProxy := proxies.Load(address); isProxy || err != nil {
			return g.dial(ctx, network, address)
		}
		permitted, refusal, err := g.permitted(ctx, host)
		for _, ip := range permitted {
			var conn net.Conn
			if conn, err = g.dial(ctx, network, net.JoinHostPort(ip.Unmap().String(), port)); err == nil {
				return conn, nil
			}
		}
		if err = errors.Join(err, refusal); err == nil {
			err = fmt.Errorf("%s has no address", host)
		}
		return nil, err
	}
}
