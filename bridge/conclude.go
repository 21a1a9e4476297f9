package bridge

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/internal/redact"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// conclude redacts a response, and makes its audit record.
func (b *Bridge) conclude(p *passage, response *Response, start time.Time) {
	record := b.recordOf(p, start)
	switch {
	case response.Err != nil:
		response.Err = new(*response.Err) // a copy, since the source may have kept its own
		response.Err.Message = cut(b.redactorOf(p).Text(response.Err.Message), maxText)
		record.Error = response.Err.Message
		record.Outcome = audit.Refused
		if p.sent {
			record.Outcome = audit.Failed
		}
	case response.Held != nil:
		record.Outcome = audit.Held
	case p.sent:
		response.Value = redactValue(response.Value, b.redactorOf(p), p.entry.Rule)
		record.Outcome = audit.Succeeded
		record.ResultBytes = len(response.Value.JSON)
	}
	response.Record = record
}

// recordOf returns a call's audit record, without its outcome.
func (b *Bridge) recordOf(p *passage, start time.Time) audit.Record {
	record := audit.Record{
		Time:            start.UTC(),
		Event:           audit.Call,
		Actor:           p.Caller.Name,
		OSUser:          p.Caller.OSUser,
		Tenant:          p.Caller.Tenant,
		Namespace:       p.Caller.Namespace,
		Credential:      p.Caller.Credential,
		RunID:           p.RunID,
		Tool:            b.Redact(p.Tool),
		Rule:            p.verdict.Rule,
		Line:            p.Line,
		Arguments:       cut(string(b.RedactJSON(p.Arguments)), maxText),
		ArgumentsDigest: actions.Digest(p.Arguments),
		LookAhead:       p.LookAhead,
		Reason:          b.Redact(p.Reason),
		DurationMS:      float64(time.Since(start).Microseconds()) / 1000,
	}
	if p.entry != nil {
		record.Class = string(p.entry.Class)
	}
	return record
}

// redactValue redacts a result, and the blocks that came with it.
func redactValue(value tool.Value, redactor *redact.Redactor, rule tool.Rule) tool.Value {
	value.JSON = redactBlocks(value.JSON, value.Binary, redactor, rule)
	if value.Envelope.Content != nil {
		value.Envelope.Content = redactBlocks(value.Envelope.Content, value.Envelope.Binary, redactor, rule)
	}
	return value
}

// redactBlocks redacts JSON, which may be a list with binary blocks at the given indexes.
func redactBlocks(text json.RawMessage, binary []int, redactor *redact.Redactor, rule tool.Rule) json.RawMessage {
	secrets := redactor.SecretsOnly()
	if rule.KeepPatterns {
		redactor = secrets
	}
	var blocks []json.RawMessage
	if len(binary) == 0 || json.Unmarshal(text, &blocks) != nil {
		return redactor.JSON(text)
	}

	pieces := make([][]byte, len(blocks))
	for i, block := range blocks {
		if _, isBinary := slices.BinarySearch(binary, i); isBinary {
			pieces[i] = redactBinaryBlock(block, secrets)
		}
		if pieces[i] == nil {
			pieces[i] = redactor.JSON(block)
		}
	}
	return slices.Concat([]byte("["), bytes.Join(pieces, []byte(",")), []byte("]"))
}

// redactBinaryBlock looks for configured secrets inside a block's data. It does not look for the shapes of
// credentials, which base64 can have by chance. It returns nil if the block's data is not base64.
func redactBinaryBlock(block json.RawMessage, secrets *redact.Redactor) []byte {
	encoded := actions.Lookup(block, []any{"data"})
	var data []byte
	if json.Unmarshal(encoded, &data) != nil {
		return nil
	}
	clean := base64.StdEncoding.EncodeToString([]byte(secrets.Text(string(data))))
	before := append([]byte(`"data":`), encoded...)
	after := []byte(`"data":"` + clean + `"`)
	return secrets.JSON(bytes.Replace(block, before, after, 1))
}
