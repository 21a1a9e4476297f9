package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

const (
	maxErrorBody = 8 << 10
	// statusClientClosed is what nginx reports when it has given up on a request that its backend may still handle.
	statusClientClosed = 499
)

// A Request is a POST of JSON or, with no body, a GET.
type Request struct {
	URL      string
	Body     []byte
	MaxReply int64
}

// Exchange returns the body of a successful reply. An error's message continues a sentence whose subject is the
// server.
func (c *Client) Exchange(ctx context.Context, r Request) ([]byte, *tool.Error) {
	reply, failure := c.ExchangeWhole(ctx, r)
	return reply.Body, failure
}

// ExchangeWhole is [Client.Exchange] with the reply's header too.
func (c *Client) ExchangeWhole(ctx context.Context, r Request) (Reply, *tool.Error) {
	method := http.MethodPost
	if r.Body == nil {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return Reply{}, tool.Errorf(tool.Failed, tool.NotSent, "has a URL that is not valid")
	}
	request.Header.Set("Accept", "application/json")
	if r.Body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	return c.Send(request, r.MaxReply)
}

// A Reply is what a server has answered. Only a successful one has a Body, which has been read whole.
type Reply struct {
	Header http.Header
	Body   []byte
}

// RetryAfter returns how long the server has asked to be left alone, up to limit. It is zero if it has not asked.
func (r Reply) RetryAfter(limit time.Duration) time.Duration {
	value := r.Header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(date), 0), limit)
	}
	seconds, _ := strconv.ParseUint(value, 10, 32) // zero if it is no number, and the highest if it is too large
	return min(time.Duration(seconds)*time.Second, limit)
}

// Send is [Client.Exchange] for any request. One that has a body must have GetBody too.
func (c *Client) Send(request *http.Request, maxReply int64) (Reply, *tool.Error) {
	// A 401 for a token that was fetched for this very request is not about the token, and may follow an effect.
	hasOldToken := c.tokens != nil && c.tokens.IsAtHand()
	response, err := c.Do(request, hasOldToken)
	switch lacking := tool.NeedsSignIn(err); {
	case lacking != nil:
		return Reply{}, lacking
	case errors.Is(err, ErrUnsent):
		return Reply{}, tool.Errorf(tool.Failed, tool.NotSent, "could not be reached: %v", err)
	case err != nil:
		return Reply{}, tool.Errorf(tool.Failed, tool.Uncertain, "did not answer: %v", err)
	}
	defer response.Body.Close()
	body, failure := c.readReply(response, maxReply)
	return Reply{Header: response.Header, Body: body}, failure
}

func (c *Client) readReply(response *http.Response, maxReply int64) ([]byte, *tool.Error) {
	if response.StatusCode/100 != 2 {
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
		return nil, c.Refusal(response, body)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	switch {
	case err != nil:
		return nil, tool.Errorf(tool.Failed, tool.Done, "accepted the call, but its reply was cut short: %v", err)
	case int64(len(body)) > maxReply:
		failure := tool.Errorf(tool.Failed, tool.Done,
			"accepted the call, but its reply is over the result limit (%s)", humanize.IBytes(uint64(maxReply)))
		failure.TooLarge = true
		return nil, failure
	}
	return body, nil
}

// Refusal describes a reply that is not a success. It takes only a plain refusal as proof
// that the call had no effect: a gateway's error, or a redirect after a POST, can follow one that ran.
func (c *Client) Refusal(response *http.Response, body []byte) *tool.Error {
	status := response.StatusCode
	detail := string(bytes.TrimSpace(body))
	if status/100 == 3 {
		detail = redirectAdvice(response)
	}
	refusal := &tool.Error{
		Kind:    tool.Failed,
		Fate:    tool.Uncertain,
		Message: strings.TrimSuffix("answered HTTP "+response.Status+": "+detail, ": "),
		Cold:    MeansNotReady(status),
	}
	if provesNoEffect(status) {
		refusal.Fate = tool.Declined
	}
	if status == http.StatusTooManyRequests {
		refusal.Kind = tool.RateLimited
	}
	c.noteChallenge(response, refusal)
	return refusal
}

func provesNoEffect(status int) bool {
	switch status {
	case http.StatusRequestTimeout, statusClientClosed:
		return false
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	}
	return status/100 == 4
}

// MeansNotReady reports whether a status is one that a server gives while it starts.
func MeansNotReady(status int) bool {
	switch status {
	case http.StatusTooEarly, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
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
