// Package openapi makes a tool of each operation in an OpenAPI 3.0 or 3.1 description.
//
// A [Service] reads the description, which is untrusted: all work on it is bounded, nothing that it refers to is
// fetched, and the servers that it names are ignored. It gives a [Source] for each account, which makes the calls.
//
// A call does not use the description. Its request is made from its arguments, the owner's URL, and the route that is
// in the tool's own definition. Services and sources are safe for concurrent use.
package openapi

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
)

// A Source calls a service with one account's credentials. It is a [tool.Source], a [tool.Describer], a
// [tool.Prober] and [tool.Watched].
type Source struct {
	service *Service
	client  *web.Client

	// stopWatching ends the goroutine that watching counts. It is nil if there is none.
	stopWatching context.CancelFunc
	watching     sync.WaitGroup
}

// List implements [tool.Source].
func (s *Source) List(ctx context.Context) ([]tool.Definition, []string, error) {
	set, err := s.service.tools(ctx)
	if err != nil {
		return nil, nil, err
	}
	return slices.Clone(set.tools), slices.Clone(set.warnings), nil
}

// Probe implements [tool.Prober]. The description may be elsewhere, so to have read it says nothing of the service.
func (s *Source) Probe(ctx context.Context) (tool.Health, error) {
	health, err := s.client.Probe(ctx, s.service.URL)
	if err != nil {
		return "", fmt.Errorf("the service of %s could not be reached: %w", s.service.Name, err)
	}
	return health, nil
}

// OnChange implements [tool.Watched]. Only a description in a file is watched.
func (s *Source) OnChange(changed func()) {
	if s.service.File == "" {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.stopWatching = cancel
	before := stampOf(s.service.File)
	s.watching.Go(func() { watchFile(ctx, s.service.File, before, changed) })
}

// Close implements [tool.Source].
func (s *Source) Close() {
	if s.stopWatching != nil {
		s.stopWatching()
	}
	s.watching.Wait()
	s.client.CloseIdle()
	if s.service.Client != nil {
		s.service.Client.CloseIdle()
	}
}

// Describe implements [tool.Describer].
func (s *Source) Describe(request tool.Request, unfilled []string) (string, *tool.Error) {
	m, err := compose(s.service.base, request, unfilled)
	if err != nil {
		return "", tool.Errorf(tool.InvalidArguments, tool.NotSent, "%s: %v", s.fullName(request), err)
	}
	return m.method + " " + m.url, nil
}

// Call implements [tool.Source].
func (s *Source) Call(ctx context.Context, request tool.Request) (tool.Value, *tool.Error) {
	outgoing, err := s.httpRequest(ctx, request)
	if err != nil {
		// An earlier row's result may have filled in a value that can never be sent. The fate NotSent would keep such
		// a row approved, and the run would wait for it until it expired.
		return tool.Value{}, tool.Errorf(tool.InvalidArguments, tool.Declined, "%s: %v", s.fullName(request), err)
	}
	reply, failure := s.client.Send(outgoing, s.service.MaxReply)
	if failure != nil {
		failure.Message = "the service of " + s.fullName(request) + " " + withoutRedirectAdvice(failure.Message)
		return tool.Value{}, failure
	}
	return resultOf(request, outgoing.Method, reply)
}

func (s *Source) fullName(request tool.Request) string {
	return "http:" + s.service.Name + ":" + request.Name
}

func (s *Source) httpRequest(ctx context.Context, request tool.Request) (*http.Request, error) {
	m, err := compose(s.service.base, request, nil)
	if err != nil {
		return nil, err
	}
	outgoing, err := http.NewRequestWithContext(ctx, m.method, m.url, bytes.NewReader(m.body))
	if err != nil {
		return nil, errInvalidURL // the cause would quote the owner's URL
	}
	outgoing.URL.User = s.service.base.User
	outgoing.Header = m.header
	if len(m.body) == 0 && !request.Repeatable {
		preventReplay(outgoing)
	}
	return outgoing, nil
}

// preventReplay gives a request that has no body an empty one, which leaves it the same on the wire.
//
// net/http may send a request again if it has no body to read again: a GET, or any request with an Idempotency-Key,
// when a kept connection dies, and any request at all when an HTTP/2 server resets its stream.
func preventReplay(request *http.Request) {
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("")), nil }
	request.Body, _ = request.GetBody()
	request.TransferEncoding = []string{"identity"} // and not chunked, which many servers refuse

	// Servers expect a length with these methods. net/http now leaves it out, and drops the usual spelling of the name.
	if slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch}, request.Method) {
		request.Header["content-length"] = []string{"0"}
	}
}
