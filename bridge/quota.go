package bridge

import (
	"fmt"
	"sync"

	"golang.org/x/time/rate"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// Rates are token buckets by name, each of which holds a minute's events. The zero value is ready, and is safe for
// concurrent use.
type Rates struct {
	mu      sync.Mutex
	buckets map[string]*rate.Limiter
	sweepAt int // the number of buckets at which the full ones are dropped
}

// Allow takes one event from a bucket. A rate of zero is no limit.
func (r *Rates) Allow(name string, perMinute int) bool {
	if perMinute == 0 {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.buckets) >= r.sweepAt {
		r.sweep()
	}
	bucket := r.buckets[name]
	if bucket == nil || bucket.Burst() != perMinute {
		bucket = rate.NewLimiter(rate.Limit(perMinute)/60, perMinute)
		r.buckets[name] = bucket
	}
	return bucket.Allow()
}

// sweep drops the buckets that are full, since a full bucket is as good as none. The caller holds r.mu.
func (r *Rates) sweep() {
	kept := map[string]*rate.Limiter{}
	for name, bucket := range r.buckets {
		if bucket.Tokens() < float64(bucket.Burst()) {
			kept[name] = bucket
		}
	}
	r.buckets = kept
	r.sweepAt = 2*len(kept) + 1000
}

// A serverQuota applies max_servers. It notes the servers that each identity and each tenant has connected to, and
// the first ones to be asked for keep their places.
type serverQuota struct {
	mu    sync.Mutex
	taken map[string]map[string]bool // by holder, and then by server
}

// take counts a server against a caller's limits, or returns why the caller may not connect to one more.
func (q *serverQuota) take(caller tool.Caller, server string) error {
	if caller.MaxServers+caller.Tenancy.MaxServers == 0 {
		return nil
	}
	limits := map[string]int{
		"the identity " + caller.Name: caller.MaxServers,
		"the tenant " + caller.Tenant: caller.Tenancy.MaxServers,
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	for holder, limit := range limits {
		isFull := limit > 0 && len(q.taken[holder]) >= limit
		if isFull && !q.taken[holder][server] {
			return fmt.Errorf("server %s is not connected, because %s has reached its max_servers limit (%d)",
				server, holder, limit)
		}
	}

	if q.taken == nil {
		q.taken = map[string]map[string]bool{}
	}
	for holder := range limits {
		if q.taken[holder] == nil {
			q.taken[holder] = map[string]bool{}
		}
		q.taken[holder][server] = true
	}
	return nil
}
