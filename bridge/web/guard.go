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
	metadata = []netip.Addr{
		netip.MustParseAddr("fd00:ec2::254"),
		netip.MustParseAddr("100.100.100.200"),
		netip.MustParseAddr("168.63.129.16"),
	}
)

// Valid reports whether the allowance can be read.
func (a Allowance) Valid() bool {
	_, notAddress := netip.ParseAddr(string(a))
	_, notRange := netip.ParsePrefix(string(a))
	return a == Loopback || a == Private || notAddress == nil || notRange == nil
}

// includes reports whether the allowance is the given address, or a range that has it.
func (a Allowance) includes(address netip.Addr) bool {
	exact, _ := netip.ParseAddr(string(a))
	within, _ := netip.ParsePrefix(string(a))
	return exact == address || within.Contains(address)
}

func isPublic(address netip.Addr) bool {
	network := "tcp6"
	if address.Is4() {
		network = "tcp4"
	}
	return public.Safe(network, netip.AddrPortFrom(address, 443).String(), nil) == nil
}

// needed returns the allowance that an address takes, and what kind of address it is. Both are "" if it is public.
func needed(address netip.Addr) (a Allowance, kind string) {
	switch {
	case slices.Contains(metadata, address):
		return Allowance(address.String()), "a cloud metadata"
	case address.IsLoopback():
		return Loopback, "a loopback"
	case address.IsPrivate() || sharedSpace.Contains(address):
		return Private, "a private"
	case !isPublic(address):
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

// check returns why an address of a host may not be dialled, or nil.
func (g Guard) check(host string, address netip.Addr) error {
	address = address.Unmap().WithZone("")
	need, kind := needed(address)
	allows := func(a Allowance) bool { return a == need || a.includes(address) }
	if need == "" || slices.ContainsFunc(g.Allow, allows) {
		return nil
	}
	if host != address.String() {
		host = fmt.Sprintf("%s (%s)", host, address)
	}
	return fmt.Errorf("%s is %s address; if that is meant, the owner must set %s: [%s]", host, kind, g.Key, need)
}

func (g Guard) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if literal, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{literal}, nil
	}
	if g.Resolve != nil {
		return g.Resolve(ctx, host)
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

// permitted returns those of a host's addresses that may be dialled. refusal is why one of the others may not be, and
// err is the resolver's.
func (g Guard) permitted(ctx context.Context, host string) (permitted []netip.Addr, refusal, err error) {
	addresses, err := g.resolve(ctx, host)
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
		_, isProxy := proxies.Load(address)
		host, port, err := net.SplitHostPort(address)
		if isProxy || err != nil {
			return g.dial(ctx, network, address)
		}
		return g.dialPermitted(ctx, network, host, port)
	}
}

// dialPermitted tries each of a host's permitted addresses in turn.
func (g Guard) dialPermitted(ctx context.Context, network, host, port string) (net.Conn, error) {
	permitted, refusal, lastErr := g.permitted(ctx, host)
	for _, ip := range permitted {
		conn, err := g.dial(ctx, network, net.JoinHostPort(ip.Unmap().String(), port))
		if err == nil {
			return conn, nil
		}
		lastErr = err
	}
	if err := errors.Join(lastErr, refusal); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%s has no address", host)
}
