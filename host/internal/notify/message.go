package notify

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host/display"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

type object = map[string]any

// send posts a notice once.
func send(ctx context.Context, to Recipient, notice store.Notice, link string) (pause time.Duration, _ *tool.Error) {
	client := to.Client
	var request web.Request
	if to.Slack != "" {
		request.URL = to.Slack
		request.Body = encode(slackMessage(notice, link))
	} else {
		request.URL = to.Webhook
		request.Body = encode(webhookMessage(notice, link))
		client = client.With(signatureHeaders(to.Secret, notice.ID, request.Body))
	}
	return post(ctx, client, request)
}

// post sends a request once. A recipient that has accepted it need not give a reply that can be read. With a failure
// comes any pause that the recipient has asked for.
func post(ctx context.Context, client *web.Client, request web.Request) (pause time.Duration, _ *tool.Error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()

	request.MaxReply = 64 << 10
	reply, failure := client.ExchangeWhole(ctx, request)
	if failure != nil && failure.Fate != tool.Done {
		return reply.RetryAfter(maxWait), failure
	}
	return 0, nil
}

func encode(message object) []byte {
	data, _ := json.Marshal(message) // a message holds nothing that JSON cannot
	return data
}

func webhookMessage(notice store.Notice, link string) object {
	action := notice.Action
	return object{
		"type": notice.Kind,
		"data": object{
			"action_id":  action.ID,
			"review_url": link,
			"run_id":     action.RunID,
			"caller":     action.Caller,
			"tenant":     action.Tenant,
			"row_count":  action.RowCount,
			"tools":      action.Tools,
			"created_at": action.CreatedAt,
			"expires_at": action.ExpiresAt,
		},
	}
}

// signatureHeaders signs a request as the Standard Webhooks specification says.
func signatureHeaders(secret, id string, body []byte) map[string]string {
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, signingKey(secret))
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return map[string]string{
		"Webhook-Id":        id,
		"Webhook-Timestamp": timestamp,
		"Webhook-Signature": "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)),
	}
}

// signingKey decodes a secret in the specification's form, which is whsec_ and then base64. Any other secret is the
// key as it is.
func signingKey(secret string) []byte {
	encoded, hasPrefix := strings.CutPrefix(secret, "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !hasPrefix || err != nil {
		return []byte(secret)
	}
	return key
}

// slackMessage puts the names of the caller and the tools in plain text, where they can neither mention anyone nor
// link.
func slackMessage(notice store.Notice, link string) object {
	action := notice.Action
	title := "An action needs review"
	if notice.Kind == store.NoticeExpiring {
		title = "An action is about to expire"
	}
	headline := fmt.Sprintf("%s: <%s|%s>", title, link, action.ID)
	if link == "" {
		headline = fmt.Sprintf("%s: `drawbridge actions show %s`", title, action.ID)
	}
	detail := fmt.Sprintf("%.100s asks for %.2000s. It expires at %s.",
		display.Line(action.Caller), display.Tools(action.Tools), action.ExpiresAt.Format("15:04 MST on 2 January"))

	return object{
		"text":         headline,
		"unfurl_links": false,
		"blocks": []object{
			{"type": "section", "text": object{"type": "mrkdwn", "text": headline}},
			{"type": "section", "text": object{"type": "plain_text", "text": detail, "emoji": false}},
		},
	}
}
