// Package notify tells webhooks and Slack of actions that wait for a person.
// A notice is delivered at least once, and holds nothing that a script wrote.
package notify

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

const (
	interval = 500 * time.Millisecond
	timeout  = 15 * time.Second
	// The wait after a failure doubles from a second up to maxWait, so the attempts span about four hours.
	maxAttempts, maxWait = 18, 30 * time.Minute
)

// A Recipient is one of the config's, with its variables filled in.
type Recipient struct {
	Name string
	config.Recipient
	Client *web.Client
}

// Settings are those in force.
type Settings struct {
	Recipients []Recipient
	Remind     time.Duration
	Link       func(ctx context.Context, actionID string) string
	Redact     func(string) string
}

func (s Settings) of(tenant string) (names []string) {
	for _, to := range s.Recipients {
		if to.Tenants == nil || slices.Contains(to.Tenants, tenant) {
			names = append(names, to.Name)
		}
	}
	return names
}

// Serve announces actions until ctx ends. Each recipient gets one notice at a time, so a slow one holds up no other.
func Serve(ctx context.Context, s *store.Store, log *slog.Logger, settings func() Settings) {
	var sending sync.WaitGroup
	var busy sync.Map
	defer sending.Wait()
	for tick := time.Tick(interval); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		now := settings()
		if now.Recipients == nil || s.Announce(ctx, now.Remind, now.of) != nil { // the host's other work reports a store that has failed
			continue
		}
		for _, to := range now.Recipients {
			if _, taken := busy.LoadOrStore(to.Name, true); !taken {
				sending.Go(func() {
					defer busy.Delete(to.Name)
					for more := true; more; {
						more = now.deliver(ctx, s, log, to)
					}
				})
			}
		}
	}
}

// deliver takes one notice, and reports whether to go on to the next.
func (s Settings) deliver(ctx context.Context, db *store.Store, log *slog.Logger, to Recipient) bool {
	notice, err := db.TakeNotice(ctx, to.Name, 2*timeout)
	if err != nil || notice.ID == "" {
		return false
	}
	var retry time.Duration
	if notice.Action.Status == actions.StatusPending {
		if err := send(ctx, to, notice, s.Link(ctx, notice.Action.ID)); err != nil {
			if notice.Attempts < maxAttempts {
				retry = min(time.Second<<(notice.Attempts-1), maxWait)
			}
			log.Warn("a notice was not delivered", "recipient", to.Name, "action_id", notice.Action.ID, "retry_in", retry, "error", s.Redact("it "+err.Message))
		}
	}
	return db.FinishNotice(ctx, notice.ID, retry) == nil && retry == 0
}
