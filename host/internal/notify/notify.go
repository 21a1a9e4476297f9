// Package notify tells webhooks and Slack of actions that wait for a person.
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
	// The wait after a failure doubles from a second up to maxWait, so maxAttempts span about four hours.
	maxWait     = 30 * time.Minute
	maxAttempts = 18
)

// A Recipient is one of the config's, with its variables filled in.
type Recipient struct {
	Name string
	config.Recipient
	Client *web.Client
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
		retryIn := n.deliver(ctx, settings, to, notice)
		if err := n.store.FinishNotice(ctx, notice.ID, retryIn); err != nil || retryIn > 0 {
			return
		}
	}
}

// deliver sends a notice if its action is still pending. It returns when to try again, or zero for never.
func (n *notifier) deliver(ctx context.Context, settings Settings, to Recipient, notice store.Notice) time.Duration {
	if notice.Action.Status != actions.StatusPending {
		return 0
	}
	failure := send(ctx, to, notice, settings.Link(ctx, notice.Action.ID))
	if failure == nil {
		return 0
	}

	var retryIn time.Duration
	if notice.Attempts < maxAttempts {
		retryIn = min(time.Second<<(notice.Attempts-1), maxWait)
	}
	n.log.Warn("a notice was not delivered",
		"recipient", to.Name,
		"action_id", notice.Action.ID,
		"retry_in", retryIn,
		"error", settings.Redact("it "+failure.Message))
	return retryIn
}
