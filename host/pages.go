package host

import "context"

// IsAnnounced reports whether a living host on this state has said with [Host.SetAddress] that it serves the pages.
func (h *Host) IsAnnounced(ctx context.Context) (bool, error) {
	address, err := h.parts.Store.Inbox(ctx)
	return address != "", err
}

// ReviewerChoices returns the reviewers whom the owner must choose among to decide an action, or with no id any
// action. It returns nil if there is nothing to choose, as for a session that has an identity.
func (s *Session) ReviewerChoices(ctx context.Context, actionID string) ([]string, error) {
	return s.parts.Reviews.Choices(ctx, s.actor, actionID)
}
