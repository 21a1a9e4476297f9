package httpserver

import (
	"net/http"
	"sync"

	"github.com/drawbridge/drawbridge/actions"
)

const (
	// requestWeight is about what a request holds while it waits, besides its body.
	requestWeight = 64 << 10
	// maxWeight bounds the requests that are under way: 4,096 small ones, or 256 MiB of bodies.
	maxWeight = 256 << 20
)

// A load is the weight of the requests that are under way.
type load struct {
	mu         sync.Mutex
	total      int64
	byIdentity map[string]int64
}

// take admits a request unless its identity already has as much as is left, so that there is always room for another.
func (l *load) take(identity string, r *http.Request, maxBody int64) (release func(), err error) {
	weight := requestWeight + r.ContentLength
	if r.ContentLength < 0 {
		weight += maxBody
	}
	add := func(weight int64) {
		if l.total, l.byIdentity[identity] = l.total+weight, l.byIdentity[identity]+weight; l.byIdentity[identity] == 0 {
			delete(l.byIdentity, identity)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byIdentity[identity] >= maxWeight-l.total {
		return nil, actions.Errorf(errTooMany, "the host is busy with too many of your requests at once; try again in a few seconds")
	}
	add(weight)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		add(-weight)
	}, nil
}
