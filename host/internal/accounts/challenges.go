package accounts

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host/internal/oauth"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// A server's challenges are cached in the state, since the sign-in that answers one may begin in another process.
// Errors are ignored: without the cache, a sign-in asks for too little and the server challenges again.
const challengeKind = "challenge/1"

func (s *Server) challengeKey(holder store.Holder) string {
	return fmt.Sprintf("%q %s", holder, s.binding())
}

// challenge returns all that the server has asked of a holder, or nil.
func (s *Server) challenge(ctx context.Context, holder store.Holder) (known *web.Challenge) {
	key := s.challengeKey(holder)
	stored, _ := s.Store.Recall(ctx, challengeKind, key)
	_ = json.Unmarshal(stored[key], &known)
	return known
}

// HasAsked reports whether the server is known to want a sign-in.
func (s *Server) HasAsked(ctx context.Context) bool {
	return s.IsRequired || s.challenge(ctx, store.Holder{Server: s.Name}) != nil
}

// challengeNoter returns what stores the challenges to one holder's requests.
func (s *Server) challengeNoter(holder store.Holder) func(web.Challenge) {
	var mu sync.Mutex
	return func(latest web.Challenge) {
		s.demand().isKnown.Store(true)
		mu.Lock()
		defer mu.Unlock()
		ctx := context.Background()
		known := s.challenge(ctx, holder)
		if known != nil {
			latest.Scopes = oauth.Union(known.Scopes, latest.Scopes)
			if latest.Metadata == known.Metadata && len(latest.Scopes) == len(known.Scopes) {
				return
			}
		}
		data, _ := json.Marshal(latest) // it holds only strings
		_ = s.Store.Keep(ctx, challengeKind, map[string][]byte{s.challengeKey(holder): data})
	}
}
