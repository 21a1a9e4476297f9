// Package notify tells webhooks and Slack of actions that wait for a person, and sends the audit log's checkpoints.
//
// A notice holds nothing that a script wrote. It waits in the store until it is delivered, its action is decided or
// its attempts run out, and a recipient may get it more than once. Any number of hosts may serve the same state's
// notices at once.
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
	pollInterval = 500 * time.Millisecond
	sendTimeout  = 15 * time.Second
	// The wait after a failure doubles from a second up to maxWait, so maxAttempts span about four hours. maxWait also
	// bounds the pause that a recipient can ask for.
	maxWait     = 30 * time.Minute
	maxAttempts = 18
)

// A Recipient is one of the config's, with its variables filled in.
type Recipient struct {
	Name string
	config.Recipient
	// Client is nil while the recipient lacks a secret or a variable. Its notices then wait, and use up no attempts.
	Client *web.Client
	// GetsCheckpoints says that it gets the audit log's checkpoints, and no notices.
	GetsCheckpoints bool
}

// Settings are the part of a host's present config that notices need.
type Settings struct {
	Recipients []Recipient
	// Remind is how long before its expiry a pending action is announced again.
	Remind time.Duration
	// Link returns the address of an action's page, or "" if none is served.
	Link func(ctx context.Context, actionID string) string
	// Redact removes secrets from a text that is to be logged.
	Redact func(string) string
}

func (s Settings) recipientsOf(tenant string) (names []string) {
	for _, to := range s.Recipients {
		if to.Tenants == nil || slices.Contains(to.Tenants, tenant) {
			names = append(names, to.Name)
		}
	}
	return names
}

// Serve announces actions until ctx ends, and then waits for the notices that it is sending. Each recipient has a
// goroutine of its own and gets one notice at a time, so a slow one holds up no other.
func Serve(ctx context.Context, s *store.Store, log *slog.Logger, settings func() Settings) {
	n := &notifier{store: s, log: log}
	defer n.senders.Wait()

	tick := time.Tick(pollInterval)
	for {
		select {
		case <-tick:
			n.announce(ctx, settings())
		case <-ctx.Done():
			return
		}
	}
}

type notifier struct {
	store   *store.Store
	log     *slog.Logger
	senders sync.WaitGroup
	// busy has the names of the recipients for which a sender is running.
	busy sync.Map
}

// announce queues the notices that are due, and starts a sender for each recipient that has none.
func (n *notifier) announce(ctx context.Context, settings Settings) {
	if settings.Recipients == nil {
		return
	}
	if err := n.store.Announce(ctx, settings.Remind, settings.recipientsOf); err != nil {
		return // the host's other work reports a store that has failed
	}
	for _, to := range settings.Recipients {
		if to.Client == nil {
			continue
		}
		if _, isBusy := n.busy.LoadOrStore(to.Name, true); isBusy {
			continue
		}
		n.senders.Go(func() {
			defer n.busy.Delete(to.Name)
			n.deliverAll(ctx, settings, to)
		})
	}
}

// deliverAll delivers a recipient's notices until none is due, or one must be tried again.
func (n *notifier) deliverAll(ctx context.Context, settings Settings, to Recipient) {
	for {
		notice, err := n.store.TakeNotice(ctx, to.Name, 2*sendTimeout)
		if err != nil || notice.ID == "" {
			return
		}
		retryIn, pause := n.deliver(ctx, settings, to, notice)
		err = n.store.FinishNotice(ctx, notice.ID, retryIn)
		if pause > 0 {
			n.leaveAlone(ctx, to, pause)
			return
		}
		if err != nil || retryIn > 0 {
			return
		}
	}
}

// leaveAlone keeps all notices from a recipient for a time. No host takes those that are queued, and this host's
// sender stays busy, so that it takes no new one either.
func (n *notifier) leaveAlone(ctx context.Context, to Recipient, pause time.Duration) {
	_ = n.store.PostponeNotices(ctx, to.Name, pause) // the host's other work reports a store that has failed
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
}

// deliver sends a notice if its action is still pending. It returns when to try again, or zero for never, and any
// pause that the recipient has asked for.
func (n *notifier) deliver(
	ctx context.Context, settings Settings, to Recipient, notice store.Notice,
) (retryIn, pause time.Duration) {
	if notice.Action.Status != actions.StatusPending {
		return 0, 0
	}
	pause, failure := send(ctx, to, notice, settings.Link(ctx, notice.Action.ID))
	if failure == nil {
		return 0, 0
	}

	if notice.Attempts < maxAttempts {
		backoff := min(time.Second<<(notice.Attempts-1), maxWait)
		retryIn = max(backoff, pause)
	}
	n.log.Warn("a notice was not delivered",
		"recipient", to.Name,
		"action_id", notice.Action.ID,
		"retry_in", retryIn,
		"error", settings.Redact("it "+failure.Message))
	return retryIn, pause
}
