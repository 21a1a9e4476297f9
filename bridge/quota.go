package bridge

import (
	"fmt"
	"sync"

	"golang.org/x/time/rate"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// Rates are token buckets by name, each of which holds a minute's events. The zero value is ready.
type Rates struct {
	mu      sync.Mutex
	buckets map[string]*rate.Limiter
	sweepAt int
}

// Allow takes one event from a bucket. A rate of zero is no limit.
func (r *Rates) Allow(name string, perMinute int) bool {
	if perMinute == 0 {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.buckets) >= r.sweepAt { // a full bucket is as good as none
		kept := map[string]*rate.Limiter{}
		for name, bucket := range r.buckets {
			if bucket.Tokens() < float64(bucket.Burst()) {
				kept[name] = bucket
			}
		}
		r.buckets, r.sweepAt = kept, 2*len(kept)+1000
	}
	if bucket := r.buckets[name]; bucket == nil || bucket.Burst() != perMinute {
		r.buckets[name] = rate.NewLimiter(rate.Limit(perMinute)/60, perMinute)
	}
	return r.buckets[name].Allow()
}

// seats are the servers that each identity and each tenant has connected to. The first to be asked for keep their places.
type seats struct {
	mu    sync.Mutex
	taken map[string]map[string]bool
}

// take returns why a caller may not connect to one more server, or nil.
func (s *seats) take(caller tool.Caller, server string) error {
	if caller.MaxServers+caller.Tenancy.MaxServers == 0 {
		return nil
	}
	caps := map[string]int{"the identity " + caller.Name: caller.MaxServers, "the tenant " + caller.Tenant: caller.Tenancy.MaxServers}
	s.mu.Lock()
	defer s.mu.Unlock()
	for holder, most := range caps {
		if most > 0 && !s.taken[holder][server] && len(s.taken[holder]) >= most {
			return fmt.Errorf("server %s is not connected, because %s has reached its max_servers limit (%d)", server, holder, most)
		}
	}
	if s.taken == nil {
		s.taken = map[string]map[string]bool{}
	}
	for holder := range caps {
		if s.taken[holder] == nil {
			s.taken[holder] = map[string]bool{}
		}
		s.taken[holder][server] = true
	}
	return nil
}
