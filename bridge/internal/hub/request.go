package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// A reply is the body of a successful answer. A read fails once the hub has been silent for too long.
type reply struct {
	response *http.Response
	ctx      context.Context
	cancel   context.CancelCauseFunc
	silence  *time.Timer
	timeout  time.Duration
}

// get asks for a path from an offset on. The hub may send all of it even so.
//
// The hub is the owner's choice and is often a private mirror, so no address guard applies. net/http keeps the token
// from any other domain that the hub redirects to.
func (c *Client) get(ctx context.Context, path string, offset int64) (*reply, error) {
	if c.isOffline {
		return nil, errors.New("it is not in the cache, and HF_HUB_OFFLINE is set")
	}
	r := &reply{timeout: c.timeout}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.silence = time.AfterFunc(c.timeout, func() { r.cancel(fmt.Errorf("the hub was silent for %s", c.timeout)) })
	if err := r.send(c, path, offset); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *reply) send(c *Client, path string, offset int64) error {
	request, err := http.NewRequestWithContext(r.ctx, http.MethodGet, c.endpoint+path, nil)
	if err != nil {
		return errors.New("HF_ENDPOINT is not a URL")
	}
	request.Header.Set("Accept-Encoding", "identity") // so that offsets and lengths are the file's own
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	r.response, err = http.DefaultClient.Do(request) //nolint:bodyclose // Close does that
	if err != nil {
		// The error's own text has the URL, which after a redirect holds a signature.
		return fmt.Errorf("%s could not be reached: %w", request.URL.Host, errors.Unwrap(err))
	}

	switch r.response.StatusCode {
	case http.StatusOK, http.StatusPartialContent:
		return nil
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		return fmt.Errorf("%s answered HTTP %d; check the name, write a folder as ./PATH, "+
			"and set HF_TOKEN for a private model", request.URL.Host, r.response.StatusCode)
	}
	return fmt.Errorf("%s answered HTTP %d", request.URL.Host, r.response.StatusCode)
}

func (r *reply) Read(buffer []byte) (int, error) {
	r.silence.Reset(r.timeout)
	n, err := r.response.Body.Read(buffer)
	if err != nil {
		err = cmp.Or(context.Cause(r.ctx), err)
	}
	return n, err
}

func (r *reply) Close() {
	r.silence.Stop()
	if r.response != nil {
		r.response.Body.Close()
	}
	r.cancel(nil)
}
