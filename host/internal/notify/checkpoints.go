package notify

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host/internal/checkpoint"
)

const (
	// checkpointInterval is the least time between two checkpoints to one webhook.
	checkpointInterval = time.Minute
	// checkpointRetry is the least wait after a failure.
	checkpointRetry = 5 * time.Second
)

// A Publisher sends the audit log's checkpoints to webhooks. It needs no queue, since a checkpoint vouches for all that
// the earlier ones did. The zero value is ready, and belongs to one goroutine.
type Publisher struct {
	// deliveries has the latest try for each recipient, by name.
	deliveries map[string]delivery
}

type delivery struct {
	// sent is the last checkpoint that the recipient has taken.
	sent checkpoint.Checkpoint
	// failure is nil if the latest try succeeded.
	failure   error
	notBefore time.Time
}

// Publish sends a checkpoint to each recipient that lacks it and is due. It returns why any recipient's latest try
// failed.
func (p *Publisher) Publish(ctx context.Context, recipients []Recipient, c checkpoint.Checkpoint) (failures error) {
	if p.deliveries == nil {
		p.deliveries = map[string]delivery{}
	}
	for _, to := range recipients {
		last := p.deliveries[to.Name]
		isUrgent := c.Fault != last.sent.Fault && last.failure == nil
		isDue := c.Note != last.sent.Note && (isUrgent || time.Now().After(last.notBefore))
		if isDue && to.Client != nil {
			last = sendCheckpoint(ctx, to, c, last)
			p.deliveries[to.Name] = last
		}
		failures = errors.Join(failures, last.failure)
	}
	return failures
}

func sendCheckpoint(ctx context.Context, to Recipient, c checkpoint.Checkpoint, last delivery) delivery {
	request := web.Request{URL: to.Webhook, Body: encode(object{"type": "audit.checkpoint", "data": c})}
	id := "chk_" + actions.Digest([]byte(c.Note))[:16]
	pause, failure := post(ctx, to.Client.With(signatureHeaders(to.Secret, id, request.Body)), request)
	if failure != nil {
		last.failure = fmt.Errorf("audit.notify.%s %s", to.Name, failure.Message)
		last.notBefore = time.Now().Add(max(pause, checkpointRetry))
		return last
	}
	return delivery{sent: c, notBefore: time.Now().Add(checkpointInterval)}
}
