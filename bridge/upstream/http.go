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
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
)

const maxErrorBody = 8 << 10

// An httpTransport is go-sdk's streamable transport, on a RoundTripper that
// sends each request once, bounds each reply and takes its bytes.
type httpTransport struct {
	mcp.StreamableClientTransport
	config  Config
	screen  screen
	refusal atomic.Pointer[tool.Error] // the latest
}

func newHTTP(config Config, screen screen) *httpTransport {
	t := &httpTransport{config: config, screen: screen}
	t.Endpoint, t.DisableStandaloneSSE, t.MaxEventSize = config.URL, true, int(config.MaxReply)
	t.HTTPClient = web.WithoutRedirects(t)
	return t
}

func (t *httpTransport) broken() bool { return false }
func (t *httpTransport) stop()        { t.config.Client.CloseIdle() }

func (t *httpTransport) cold() bool {
	refusal := t.refusal.Load()
	return refusal != nil && refusal.Cold
}

func (t *httpTransport) diagnose() string {
	if refusal := t.refusal.Load(); refusal != nil {
		return "; it " + refusal.Message
	}
	return ""
}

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
	response, err := t.config.Client.Do(request.WithContext(ctx), x == nil || x.repeatable)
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
	case !ok && call != nil && x != nil:
		x.update(func() { x.status, x.failure = response.StatusCode, web.Refusal(response, body) })
	case !ok:
		t.refusal.Store(web.Refusal(response, body))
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
