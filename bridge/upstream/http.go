package upstream

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httptrace"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

const maxErrorBody = 8 << 10

// An httpTransport is go-sdk's streamable transport, on a RoundTripper that
// sends each request once, bounds each reply and takes its bytes.
type httpTransport struct {
	mcp.StreamableClientTransport
	config Config
	base   *http.Transport
	screen screen
}

func newHTTP(config Config) *httpTransport {
	t := &httpTransport{config: config, screen: newScreen(), base: &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second,
	}}
	t.Endpoint, t.DisableStandaloneSSE, t.MaxEventSize = config.URL, true, int(config.MaxReply)
	// A redirect would send the call again, and its credentials somewhere else.
	t.HTTPClient = &http.Client{Transport: t, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return t
}

func (t *httpTransport) broken() bool     { return false }
func (t *httpTransport) diagnose() string { return "" }
func (t *httpTransport) stop()            { t.base.CloseIdleConnections() }

// RoundTrip implements [http.RoundTripper].
func (t *httpTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	x, call := exchangeOf(ctx), callIn(request)
	if x != nil && call != nil {
		// Count it as sent from when it has a connection: any later is a race with the server.
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
			x.update(func() { x.request, x.sent = call, true })
		}})
	}
	request = request.Clone(ctx)
	request.GetBody = nil // without it, net/http cannot replay the request
	for name, value := range t.config.Headers {
		request.Header.Set(name, value)
	}
	response, err := t.base.RoundTrip(request)
	if err != nil {
		return nil, err
	}

	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	ok := response.StatusCode/100 == 2
	if ok && kind == "text/event-stream" {
		response.Body = &eventStream{Closer: response.Body, lines: bufio.NewReader(response.Body), transport: t, exchange: x}
		return response, nil
	}
	limit := t.config.MaxReply
	if !ok {
		limit = maxErrorBody
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	response.Body.Close()
	switch {
	case !ok && call != nil:
		x.update(func() { x.status, x.failure = response.StatusCode, statusError(response, body) })
	case !ok:
	case err != nil:
		return nil, err
	case int64(len(body)) > limit:
		x.tooLarge(limit)
		return nil, errors.New("the reply is too large")
	case len(body) > 0:
		if shown, _, err := t.inspect(x, body); err == nil {
			body = shown
		} else if call != nil {
			return nil, fmt.Errorf("the reply is not MCP (%s)", response.Header.Get("Content-Type"))
		}
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// callIn returns the id and method of the JSON-RPC call that a request carries, or nil.
func callIn(request *http.Request) *jsonrpc.Request {
	if request.GetBody == nil {
		return nil
	}
	body, err := request.GetBody()
	if err != nil {
		return nil
	}
	data, _ := io.ReadAll(body) // it is in memory
	message, _ := jsonrpc.DecodeMessage(data)
	if call, ok := message.(*jsonrpc.Request); ok && call.IsCall() {
		return &jsonrpc.Request{ID: call.ID, Method: call.Method}
	}
	return nil
}

// statusError takes only a plain refusal as proof that the call had no effect.
// A gateway's error, or a redirect after a POST, can follow one that ran.
func statusError(response *http.Response, body []byte) *tool.Error {
	kind, fate := tool.Failed, tool.Uncertain
	code := response.StatusCode
	if code/100 == 4 && code != http.StatusRequestTimeout && code != 499 || code == http.StatusTemporaryRedirect || code == http.StatusPermanentRedirect {
		fate = tool.Declined
	}
	if code == http.StatusTooManyRequests {
		kind = tool.RateLimited
	}
	detail := string(bytes.TrimSpace(body))
	if code/100 == 3 {
		detail = "redirects are not followed, so put the final URL in the config"
	}
	return tool.Errorf(kind, fate, "%s", strings.TrimSuffix("answered HTTP "+response.Status+": "+detail, ": "))
}

// inspect returns what go-sdk should see of a message from the server (nil for
// nothing), and whether the message was a reply.
func (t *httpTransport) inspect(x *exchange, data []byte) (shown []byte, isReply bool, err error) {
	message, err := jsonrpc.DecodeMessage(data)
	switch m := message.(type) {
	case *jsonrpc.Response:
		message, isReply = x.take(m), true
	case *jsonrpc.Request:
		message = t.screen.admit(m)
	}
	if message != nil {
		shown, err = jsonrpc.EncodeMessage(message)
	}
	return shown, isReply, err
}

// An eventStream passes on server-sent events, each message by way of inspect.
type eventStream struct {
	io.Closer
	lines     *bufio.Reader
	transport *httpTransport
	exchange  *exchange
	ready     bytes.Buffer
	err       error
}

func (s *eventStream) Read(p []byte) (int, error) {
	for s.ready.Len() == 0 {
		if s.err != nil {
			return 0, s.err
		}
		s.err = s.next()
	}
	return s.ready.Read(p)
}

func (s *eventStream) next() (err error) {
	var fields, data []byte
	for limit := s.transport.config.MaxReply; err == nil; {
		line, whole, readErr := readLine(s.lines, limit-int64(len(fields)+len(data)))
		if err = readErr; !whole {
			s.exchange.tooLarge(limit)
			return errors.New("an event is too large")
		}
		if line = bytes.TrimRight(line, "\r\n"); len(line) == 0 {
			break
		}
		if rest, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			data = append(append(data, rest...), '\n')
		} else if bytes.HasPrefix(line, []byte("id:")) || bytes.HasPrefix(line, []byte("retry:")) {
			fields = append(append(fields, line...), '\n') // for resuming the stream
		}
	}
	shown, isReply, _ := s.transport.inspect(s.exchange, data) // what is not MCP is dropped
	s.ready.Write(fields)
	if shown != nil {
		fmt.Fprintf(&s.ready, "data: %s\n", shown)
	}
	s.ready.WriteByte('\n')
	if isReply && err == nil {
		// Reach the end before the caller cancels, so that the connection is kept.
		timer := time.AfterFunc(20*time.Millisecond, func() { s.Close() })
		_, _ = io.CopyN(io.Discard, s.lines, maxErrorBody)
		timer.Stop()
		return io.EOF
	}
	return err
}
