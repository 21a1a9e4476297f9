package bridge

import (
	"fmt"
	"sync"

	"golang.org/x/time/rate"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// rates are token buckets by name. Each holds a minute's calls.
type rates struct{ limiters sync.Map }

func (r *rates) allow(name string, perMinute int) bool {
	if perMinute == 0 {
		return true
	}
	stored, _ := r.limiters.LoadOrStore(name, rate.NewLimiter(rate.Limit(perMinute)/60, perMinute))
	limiter := stored.(*rate.Limiter)
	if limiter.Burst() != perMinute {
		limiter.SetLimit(rate.Limit(perMinute) / 60)
		limiter.SetBurst(perMinute)
	}
	return limiter.Allow()
}

// seats are the servers that each identity and each tenant has connected to. The first to be asked for keep their places.
type seats struct {
	mu    sync.Mutex
	taken map[string]map[string]bool
}

// take returns why a caller may not connect to one more server, or nil.
func (s *seats) take(caller tool.Caller, server string) error {
	caps := map[string]int{"the identity " + caller.Name: caller.MaxServers, "the tenant " + caller.Tenant: caller.Tenancy.MaxServers}
	if caller.MaxServers+caller.Tenancy.MaxServers == 0 {
		return nil
	}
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
