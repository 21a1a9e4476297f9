package secrets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/drawbridge/drawbridge/bridge/web"
)

const vaultTimeout = 10 * time.Second

// FromVault returns the fields of one entry in either version of Vault's KV engine.
func FromVault(ctx context.Context, client *web.Client, url string) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, vaultTimeout)
	defer cancel()
	defer client.CloseIdle()
	body, failure := client.Exchange(ctx, web.Request{URL: url, MaxReply: 4 << 20})
	if failure != nil {
		return nil, fmt.Errorf("the Vault server %.500s", failure.Message)
	}
	var reply struct{ Data map[string]json.RawMessage }
	if json.Unmarshal(body, &reply) != nil || reply.Data == nil {
		return nil, errors.New("the Vault server did not answer with an entry of a KV engine")
	}

	values := map[string]string{}
	for name, field := range fieldsOf(reply.Data) {
		text := string(field)
		_ = json.Unmarshal(field, &text) // a number stays as it is written
		values[name] = text
	}
	return values, nil
}

// fieldsOf returns the fields in a reply's data. Version 2 of the KV engine nests them, beside their metadata.
func fieldsOf(data map[string]json.RawMessage) map[string]json.RawMessage {
	if data["metadata"] == nil {
		return data
	}
	var nested map[string]json.RawMessage
	if json.Unmarshal(data["data"], &nested) != nil {
		return data
	}
	return nested
}
