package httpserver

import (
	"net/http"
	"sync"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/api"
)

const (
	// requestWeight is about what a request holds while it waits, besides its body.
	requestWeight = 64 << 10
	// maxWeight bounds the requests that are under way: 4,096 small ones, or 256 MiB of bodies.
	maxWeight = 256 << 20
)

// weightOf returns the most memory that a request can hold.
func weightOf(r *http.Request, maxBody int64) int64 {
	if lengthIsKnown := r.ContentLength >= 0; lengthIsKnown {
		return requestWeight + r.ContentLength
	}
	return requestWeight + maxBody
}

// A load is the weight of the requests that are under way.
type load struct {
	mu         sync.Mutex
	total      int64
	byIdentity map[string]int64
}

// take admits a request unless its identity already has as much as is left, so that there is always room for another.
func (l *load) take(identity string, weight int64) (release func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byIdentity[identity] >= maxWeight-l.total {
		return nil, actions.Errorf(api.ErrTooMany,
			"the host is busy with too many of your requests at once; try again in a few seconds")
	}
	l.add(identity, weight)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.add(identity, -weight)
	}, nil
}

func (l *load) add(identity string, weight int64) {
	l.total += weight
	l.byIdentity[identity] += weight
	if l.byIdentity[identity] == 0 {
		delete(l.byIdentity, identity)
	}
}
