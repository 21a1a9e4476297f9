// Package web makes the HTTP requests of every source. It adds the owner's
// credentials, follows no redirect, and sends a request that has an effect once.
//
// It connects only to public addresses, and to those that the owner has allowed. A [Client] is safe for concurrent
// use, and so are the clients that are made from it, which share its token and connections.
package web

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

// Options configure [New]. The zero value adds nothing to a request, and reaches only public addresses.
type Options struct {
	Headers map[string]string
	OAuth   *OAuth
	Guard   Guard
	// TLS, if not nil, has been loaded.
	TLS *TLS
	// OnToken, if not nil, is told of each access token, so that it can be redacted.
	OnToken func(token string)
}

// A Client is safe for concurrent use.
type Client struct {
	base    *http.Transport
	guard   Guard
	headers map[string]string
	tokens  Tokens // nil without OAuth
	// onChallenge is nil unless people can sign in to the server.
	onChallenge func(Challenge)
}

// New returns a client.
func New(opts Options) *Client {
	base := &http.Transport{ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second}
	if opts.TLS != nil {
		base.TLSClientConfig = opts.TLS.config()
	}
	opts.Guard.protect(base, http.ProxyFromEnvironment)
	c := &Client{base: base, guard: opts.Guard, headers: opts.Headers}
	if opts.OAuth.IsClientCredentials() {
		c.tokens = newClientCredentials(*opts.OAuth, WithoutRedirects(c.base), opts.OnToken)
	}
	return c
}

// With returns a client that adds more headers, and shares this one's token and connections.
func (c *Client) With(headers map[string]string) *Client {
	more := new(*c)
	more.headers = map[string]string{}
	maps.Copy(more.headers, c.headers)
	maps.Copy(more.headers, headers)
	return more
}

// Pinned returns a client that sends the very token which got a response, even if that has been refused.
func (c *Client) Pinned(response *http.Response) *Client {
	if c.tokens == nil {
		return c
	}
	pinned := c.With(map[string]string{"Authorization": response.Request.Header.Get("Authorization")})
	pinned.tokens = nil
	return pinned
}

// CloseIdle closes the connections that are not in use.
func (c *Client) CloseIdle() { c.base.CloseIdleConnections() }

// WithoutRedirects returns an HTTP client that stops at a redirect, which would
// send a call again and its credentials somewhere else.
func WithoutRedirects(transport http.RoundTripper) *http.Client {
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// ErrUnsent matches an error from [Client.Do] which proves that the server has not acted on the request.
var ErrUnsent = errors.New("the request was not sent")

// An unsentError reads as its cause, and also matches [ErrUnsent].
type unsentError struct{ error }

func (e unsentError) Unwrap() []error { return []error{e.error, ErrUnsent} }

// Do sends a request. With renew, one whose OAuth token is refused with a 401 is sent once more, with a new token.
// Nothing else is ever sent again.
func (c *Client) Do(request *http.Request, renew bool) (*http.Response, error) {
	response, err := c.send(request, request.Body)
	if err != nil {
		return nil, err
	}
	tokenRefused := c.tokens != nil && response.StatusCode == http.StatusUnauthorized
	if !tokenRefused || !renew {
		return response, nil
	}

	response.Body.Close()
	var body io.ReadCloser
	if request.GetBody != nil {
		body, err = request.GetBody()
		if err != nil {
			return nil, err
		}
	}
	return c.send(request, body)
}

func (c *Client) send(request *http.Request, body io.ReadCloser) (*http.Response, error) {
	// The request counts as sent from when it has a connection. Any later moment would be a race with the server.
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	request = request.Clone(httptrace.WithClientTrace(request.Context(), trace))
	request.Body = body
	request.GetBody = nil // so that net/http cannot replay one that has a body

	response, err := c.sendWithCredentials(request)
	if err != nil && !connected.Load() {
		return nil, unsentError{explainDistrust(err)}
	}
	return response, err
}

func (c *Client) sendWithCredentials(request *http.Request) (*http.Response, error) {
	if password, ok := request.URL.User.Password(); ok {
		request.SetBasicAuth(request.URL.User.Username(), password)
	}
	for name, value := range c.headers {
		request.Header.Set(name, value)
	}
	if c.tokens == nil {
		return c.base.RoundTrip(request)
	}

	token, err := c.tokens.Get(request.Context())
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := c.base.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		c.tokens.Refused(token)
	}
	return response, err
}

// SameOrigin resolves an address that a server gave against the URL that the owner
// gave. It refuses one on another origin, which would get the owner's credentials.
func SameOrigin(base, address string) (string, error) {
	from, err := url.Parse(base)
	if err != nil {
		return "", err
	}
	to, err := from.Parse(address)
	if err != nil || address == "" || !haveSameOrigin(from, to) {
		return "", fmt.Errorf("it gave the address %.200q, which is not on its own origin", address)
	}
	return to.String(), nil
}

func haveSameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host)
}
