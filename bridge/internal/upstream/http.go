package upstream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/web"
)

// An httpTransport is go-sdk's streamable transport, on a RoundTripper that
// sends each request once, bounds each reply and takes its bytes.
type httpTransport struct {
	mcp.StreamableClientTransport
	config  Config
	screen  screen
	refused atomic.Pointer[refusal] // the latest
	// opened says that the server has accepted a request.
	opened atomic.Bool
}

func newHTTP(config Config, screen screen) *httpTransport {
	t := &httpTransport{config: config, screen: screen}
	t.Endpoint = config.URL
	t.DisableStandaloneSSE = true // a listener reads that stream
	t.MaxEventSize = int(config.MaxReply)
	t.HTTPClient = web.WithoutRedirects(t)
	return t
}

func (t *httpTransport) broken() bool { return false }
func (t *httpTransport) stop()        { t.config.Client.CloseIdle() }

func (t *httpTransport) refusal() *refusal { return t.refused.Load() }

func (t *httpTransport) diagnose() string {
	refused := t.refusal()
	switch {
	case refused == nil:
		return ""
	case suggestsOtherTransport(refused.status) && !t.opened.Load():
		return "; it " + refused.Message + "; if it speaks the legacy HTTP+SSE, add `transport: sse`"
	}
	return "; it " + refused.Message
}

// suggestsOtherTransport reports whether a status is one that a server of the other HTTP transport opens with.
func suggestsOtherTransport(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
}

// RoundTrip implements [http.RoundTripper].
func (t *httpTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	x := exchangeOf(request.Context())
	call := callIn(request)
	d := t.deliveryOf(request, x, call)
	response, refused, err := d.send(call)
	if err != nil {
		if refused != nil && d.exchange == nil {
			t.refused.Store(&refusal{Error: refused})
		}
		return nil, err
	}
	if refused != nil {
		if d.exchange == nil {
			t.refused.Store(&refusal{Error: refused, status: response.StatusCode})
		}
		return response, nil
	}
	t.opened.Store(true)

	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if kind == "text/event-stream" {
		response.Body = newReplyStream(t, x, response.Body, request.Header.Get("Last-Event-ID"))
		return response, nil
	}

	defer response.Body.Close()
	var body []byte
	if call != nil {
		body, err = t.readReply(x, response)
		if err != nil {
			return nil, err
		}
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// deliveryOf prepares a request for sending. The exchange and the call may each be nil.
func (t *httpTransport) deliveryOf(request *http.Request, x *exchange, call *jsonrpc.Request) delivery {
	d := delivery{client: t.config.Client, request: request, inSession: request.Header.Get(sessionHeader) != ""}
	// A request that resumes the reply's stream has the exchange too, but its fate is not the call's.
	if x == nil || call == nil {
		return d
	}
	d.exchange = x
	if request.Header.Get(versionHeader) >= mirroringVersion {
		d.request = request.Clone(request.Context())
		maps.Copy(d.request.Header, x.mirrored)
	}
	return d
}

// readReply returns what go-sdk should see of a body that answers a call.
func (t *httpTransport) readReply(x *exchange, response *http.Response) ([]byte, error) {
	body := x.newFrame(t.config.MaxReply)
	_, err := io.Copy(&body, response.Body)
	if errors.Is(err, errTooLarge) {
		x.fail(tooLarge(body.limit))
	}
	if err != nil {
		return nil, err
	}
	messages, _ := body.messages() // none, for an error
	for _, shown := range t.inspect(x, messages) {
		if _, isReply := shown.(*jsonrpc.Response); isReply {
			return jsonrpc.EncodeMessage(shown)
		}
	}
	return nil, fmt.Errorf("the reply is not MCP (%s)", response.Header.Get("Content-Type"))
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

// inspect returns what go-sdk should see of messages that came in answer to an exchange, which may be nil.
func (t *httpTransport) inspect(x *exchange, messages []message) []jsonrpc.Message {
	return t.screen.inspect(messages, soleExchange{x})
}
