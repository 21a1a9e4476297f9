package upstream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
)

const maxErrorBody = 8 << 10

var errAbandoned = errors.New("the call was given up before it was sent")

func newPost(ctx context.Context, url string, header http.Header, message jsonrpc.Message) (*http.Request, error) {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, header)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	return request, nil
}

// A delivery is one HTTP request, on either transport.
type delivery struct {
	client  *web.Client
	request *http.Request
	// exchange is nil unless the request carries an exchange's call.
	exchange *exchange
	// inSession says that the request names a session.
	inSession bool
}

// send tells the exchange whether its call left, and of a refusal. The body of a refusal is in memory. A request that
// lacks a sign-in has both a refusal and an error.
func (d delivery) send(call *jsonrpc.Request) (_ *http.Response, refusal *tool.Error, _ error) {
	x := d.exchange
	if !x.depart(call) {
		return nil, nil, errAbandoned
	}
	isWrite := x != nil && !x.repeatable
	response, err := d.client.Do(d.request, !isWrite)
	if errors.Is(err, web.ErrUnsent) {
		x.update(func() { x.sent = false })
	}
	if lacking := tool.NeedsSignIn(err); lacking != nil {
		x.update(func() { x.failure = lacking })
		return nil, lacking, err
	}
	if err != nil || response.StatusCode/100 == 2 {
		return response, nil, err
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status says enough
	response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))

	refusal = d.client.Refusal(response, body)
	if isWrite {
		d.judgeRefusedWrite(refusal, call, response, body)
	}
	x.update(func() {
		x.status = response.StatusCode
		x.failure = refusal
	})
	return response, refusal, nil
}

// judgeRefusedWrite corrects the fate of a write whose refusal may be about the session or the credentials.
func (d delivery) judgeRefusedWrite(refusal *tool.Error, call *jsonrpc.Request, response *http.Response, body []byte) {
	mayBeAboutAccess := response.StatusCode == http.StatusUnauthorized || endsSession(response.StatusCode)
	switch {
	case mayBeAboutAccess && mayHaveRun(call, body):
		refusal.Fate = tool.Uncertain
	case d.wasTurnedAway(response):
		refusal.Fate = tool.NotSent
		refusal.TurnedAway = true
	}
}

// wasTurnedAway reports whether a refusal is about the session or the credentials, so that no tool saw the call. The
// status alone is no proof, since a gateway may pass on what its backend said half-way through a call. So a ping goes
// the same way, and must be refused in the same way.
func (d delivery) wasTurnedAway(refused *http.Response) bool {
	status := refused.StatusCode
	mayBeAboutSession := d.inSession && endsSession(status)
	if status != http.StatusUnauthorized && !mayBeAboutSession {
		return false
	}
	header := http.Header{}
	for _, name := range []string{sessionHeader, versionHeader} {
		if value := d.request.Header.Get(name); value != "" {
			header.Set(name, value)
		}
	}
	id, _ := jsonrpc.MakeID("probe") // any string will do
	ping, err := newPost(d.request.Context(), d.request.URL.String(), header, &jsonrpc.Request{ID: id, Method: "ping"})
	if err != nil {
		return false
	}
	response, err := d.client.Pinned(refused).Do(ping, false)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status says enough
	decoded, _ := jsonrpc.DecodeMessage(body)
	reply, isReply := decoded.(*jsonrpc.Response)
	wasHandled := isReply && reply.ID == id // as by a server that has no ping, on a session that lives
	return response.StatusCode == status && !wasHandled
}

// endsSession reports whether a status is one with which servers refuse a session that they have forgotten. The
// specification says 404, and some servers say 400.
func endsSession(status int) bool {
	return status == http.StatusNotFound || status == http.StatusBadRequest
}

// mayHaveRun reports whether the body of a refusal is an error, in reply to the call, that proves nothing.
func mayHaveRun(call *jsonrpc.Request, body []byte) bool {
	decoded, _ := jsonrpc.DecodeMessage(body) // nil for an error
	reply, ok := decoded.(*jsonrpc.Response)
	return ok && reply.ID == call.ID && reply.Error != nil && fateOfError(reply.Error) == tool.Uncertain
}
