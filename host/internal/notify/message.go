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

func send(ctx context.Context, to Recipient, notice store.Notice, link string) *tool.Error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	client, request := to.Client, web.Request{URL: to.Slack, MaxReply: 64 << 10}
	if to.Slack != "" {
		request.Body, _ = json.Marshal(slack(notice, link)) // strings cannot fail
	} else {
		a := notice.Action
		request.URL = to.Webhook
		request.Body, _ = json.Marshal(object{"type": notice.Kind, "data": object{"action_id": a.ID, "review_url": link, "run_id": a.RunID, "caller": a.Caller,
			"tenant": a.Tenant, "row_count": a.RowCount, "tools": a.Tools, "created_at": a.CreatedAt, "expires_at": a.ExpiresAt}})
		client = client.With(signature(to.Secret, notice.ID, request.Body))
	}
	if _, err := client.Exchange(ctx, request); err != nil && err.Fate != tool.Done {
		return err
	}
	return nil
}

// signature gives the headers of the Standard Webhooks specification.
func signature(secret, id string, body []byte) map[string]string {
	key := []byte(secret)
	if text, encoded := strings.CutPrefix(secret, "whsec_"); encoded {
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
			key = decoded
		}
	}
	now, mac := strconv.FormatInt(time.Now().Unix(), 10), hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, now, body)
	return map[string]string{"Webhook-Id": id, "Webhook-Timestamp": now, "Webhook-Signature": "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))}
}

// slack puts names in plain text, where they can neither mention anyone nor link.
func slack(notice store.Notice, link string) object {
	a, title := notice.Action, "An action needs review"
	if notice.Kind == store.NoticeExpiring {
		title = "An action is about to expire"
	}
	line := fmt.Sprintf("%s: <%s|%s>", title, link, a.ID)
	if link == "" {
		line = fmt.Sprintf("%s: `drawbridge actions show %s`", title, a.ID)
	}
	detail := fmt.Sprintf("%.100s asks for %.2000s. It expires at %s.", display.Line(a.Caller), display.Tools(a.Tools), a.ExpiresAt.Format("15:04 MST on 2 January"))
	return object{"text": line, "unfurl_links": false, "blocks": []object{
		{"type": "section", "text": object{"type": "mrkdwn", "text": line}},
		{"type": "section", "text": object{"type": "plain_text", "text": detail, "emoji": false}},
	}}
}
