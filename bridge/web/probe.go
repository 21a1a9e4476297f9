package web

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// Probe opens a connection to a URL's server, with any TLS handshake, and closes it again. It sends no request and no
// header. A server behind a proxy is [tool.Unchecked], since only the proxy would be reached.
func (c *Client) Probe(ctx context.Context, address string) (tool.Health, error) {
	target, err := url.Parse(address)
	if err != nil {
		return "", errors.New("its URL is not valid") // the cause would quote the owner's URL
	}
	proxy, err := c.base.Proxy((&http.Request{URL: target}).WithContext(ctx))
	if err != nil {
		return "", err
	}
	if proxy != nil {
		return tool.Unchecked, nil
	}

	port := cmp.Or(target.Port(), defaultPorts[target.Scheme])
	conn, err := c.base.NewClientConn(ctx, target.Scheme, net.JoinHostPort(target.Hostname(), port))
	if err != nil {
		return "", explainDistrust(err)
	}
	_ = conn.Close() // it has shown all that was wanted
	return tool.Reachable, nil
}
