// Package web makes the HTTP requests of every source. It adds the owner's
// credentials, follows no redirect, and sends a request that has an effect once.
package web

import (
	"bytes"
	"context"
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

	"github.com/dustin/go-humanize"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

const maxErrorBody = 8 << 10

// Options configure [New]. The zero value adds nothing to a request, and reaches only public addresses.
type Options struct {
	Headers map[string]string
	OAuth   *OAuth
	Guard   Guard
	// OnToken, if not nil, is told of each access token, so that it can be redacted.
	OnToken func(token string)
}

// A Client is safe for concurrent use.
type Client struct {
	base    *http.Transport
	headers map[string]string
	tokens  *tokens // nil without OAuth
}

// New returns a client.
func New(opts Options) *Client {
	c := &Client{headers: opts.Headers, base: &http.Transport{
		ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second,
	}}
	opts.Guard.protect(c.base, http.ProxyFromEnvironment)
	if opts.OAuth != nil {
		c.tokens = newTokens(*opts.OAuth, WithoutRedirects(c.base), opts.OnToken)
	}
	return c
}

// With returns a client that adds more headers, and shares this one's token and connections.
func (c *Client) With(headers map[string]string) *Client {
	more := &Client{c.base, map[string]string{}, c.tokens}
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
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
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
	if err != nil || response.StatusCode != http.StatusUnauthorized || c.tokens == nil || !renew {
		return response, err
	}
	response.Body.Close()
	var body io.ReadCloser
	if request.GetBody != nil {
		if body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	return c.send(request, body)
}

func (c *Client) send(request *http.Request, body io.ReadCloser) (*http.Response, error) {
	// Count it as sent from when it has a connection: any later is a race with the server.
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	request = request.Clone(httptrace.WithClientTrace(request.Context(), trace))
	request.Body, request.GetBody = body, nil // without GetBody, net/http cannot replay it
	response, err := c.sendWithCredentials(request)
	if err != nil && !connected.Load() {
		return nil, unsentError{err}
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
	token, err := c.tokens.get(request.Context())
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token.AccessToken)
	response, err := c.base.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		c.tokens.current.CompareAndSwap(token, nil)
	}
	return response, err
}

// A Request is a POST of JSON or, with no body, a GET.
type Request struct {
	URL      string
	Body     []byte
	MaxReply int64
}

// Exchange returns the body of a successful reply. An error's message continues a sentence whose subject is the server.
func (c *Client) Exchange(ctx context.Context, r Request) ([]byte, *tool.Error) {
	method := http.MethodPost
	if r.Body == nil {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return nil, tool.Errorf(tool.Failed, tool.NotSent, "has a URL that is not valid")
	}
	if request.Header.Set("Accept", "application/json"); r.Body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	// A 401 for a token that was fetched for this very request is not about the token, and may follow an effect.
	hasOldToken := c.tokens != nil && c.tokens.current.Load().Valid()
	response, err := c.Do(request, hasOldToken)
	switch {
	case errors.Is(err, ErrUnsent):
		return nil, tool.Errorf(tool.Failed, tool.NotSent, "could not be reached: %v", err)
	case err != nil:
		return nil, tool.Errorf(tool.Failed, tool.Uncertain, "did not answer: %v", err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
		return nil, Refusal(response, body)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, r.MaxReply+1))
	switch {
	case err != nil:
		return nil, tool.Errorf(tool.Failed, tool.Done, "accepted the call, but its reply was cut short: %v", err)
	case int64(len(body)) > r.MaxReply:
		failure := tool.Errorf(tool.Failed, tool.Done,
			"accepted the call, but its reply is over the result limit (%s)", humanize.IBytes(uint64(r.MaxReply)))
		failure.TooLarge = true
		return nil, failure
	}
	return body, nil
}

// Refusal describes a reply that is not a success. It takes only a plain refusal as proof
// that the call had no effect: a gateway's error, or a redirect after a POST, can follow one that ran.
func Refusal(response *http.Response, body []byte) *tool.Error {
	code, detail := response.StatusCode, string(bytes.TrimSpace(body))
	if code/100 == 3 {
		detail = redirectAdvice(response)
	}
	e := tool.Errorf(tool.Failed, tool.Uncertain, "%s", strings.TrimSuffix("answered HTTP "+response.Status+": "+detail, ": "))
	if code/100 == 4 && code != http.StatusRequestTimeout && code != 499 || code == http.StatusTemporaryRedirect || code == http.StatusPermanentRedirect {
		e.Fate = tool.Declined
	}
	if code == http.StatusTooManyRequests {
		e.Kind = tool.RateLimited
	}
	e.Cold = code == http.StatusTooEarly || code >= http.StatusBadGateway && code <= http.StatusGatewayTimeout
	return e
}

func redirectAdvice(response *http.Response) string {
	target, err := response.Location()
	if err != nil {
		return "redirects are not followed, so put the final URL in the config"
	}
	target.User = nil // a relative address inherits the owner's password
	return fmt.Sprintf("redirects are not followed; if you trust that address, write `url: %.2000s` in the config "+
		"(for a gateway, `inventory`)", target)
}

// SameOrigin resolves an address that a server gave against the URL that the owner
// gave. It refuses one on another origin, which would get the owner's credentials.
func SameOrigin(base, address string) (string, error) {
	from, err := url.Parse(base)
	if err != nil {
		return "", err
	}
	to, err := from.Parse(address)
	if err != nil || address == "" || to.Scheme != from.Scheme || !strings.EqualFold(to.Host, from.Host) {
		return "", fmt.Errorf("it gave the address %.200q, which is not on its own origin", address)
	}
	return to.String(), nil
}
