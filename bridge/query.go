package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// defaultLandingTime is how long a write may still land once its answer is lost, unless its query says otherwise.
const defaultLandingTime = 10 * time.Second

// Query finds out whether a write to a queryable tool took effect, by making the read that the owner has declared.
// write is the call as it was sent, and lost is when the host stopped waiting for its answer. The result is nil if a
// person has to settle the row.
func (b *Bridge) Query(
	ctx context.Context, write Request, row actions.Row, lost time.Time,
) (*actions.Settlement, error) {
	query := b.Rule(write.Tool).Queryable
	// Another destination or account would truthfully say that it has had no such write.
	isSameTool := func(checked Response) bool { return checked.Held != nil && checked.Held.ToolDigest == row.ToolDigest }
	before := b.Check(ctx, write)
	if query == nil || !isSameTool(before) {
		return nil, nil
	}

	arguments, ok := fillArguments(query.Arguments, write.Arguments, row.EffectKey)
	if !ok {
		return nil, nil
	}
	encoded, err := json.Marshal(arguments)
	if err != nil {
		return nil, err
	}
	read := write
	read.Tool = siblingOf(write.Tool, query.Tool)
	read.Reason = "find out whether " + write.Tool + " took effect"
	read.Arguments = encoded

	conclusive := lost.Add(cmp.Or(query.After, defaultLandingTime))
	settlement, err := b.askUntilConclusive(ctx, read, before.accountID, query, conclusive)
	if settlement == nil || !isSameTool(b.Check(ctx, write)) {
		return nil, err
	}
	return settlement, nil
}

// fillArguments fills in those of a declared read. It fails if the write lacks a value that the read needs.
func fillArguments(declared map[string]string, written json.RawMessage, effectKey string) (_ map[string]any, ok bool) {
	arguments := map[string]any{}
	for name, value := range declared {
		path, isFromWrite := strings.CutPrefix(value, "$arguments.")
		switch {
		case value == "$key":
			arguments[name] = effectKey
		case isFromWrite:
			found := lookupDotted(written, path)
			if found == nil {
				return nil, false
			}
			arguments[name] = found
		default:
			arguments[name] = value
		}
	}
	return arguments, true
}

// askUntilConclusive makes a query's read. It believes a "yes" at once, and a "no" only if the read began after the
// given time, since the write may land until then.
func (b *Bridge) askUntilConclusive(
	ctx context.Context, read Request, accountID string, query *tool.Query, conclusive time.Time,
) (*actions.Settlement, error) {
	for {
		wait := time.Until(conclusive)
		response, err := b.Call(ctx, read)
		if err != nil || response.accountID != accountID {
			return nil, err
		}

		switch happened := string(lookupDotted(response.Value.JSON, query.Happened)); {
		case happened == "true" && query.Result != "":
			return &actions.Settlement{Succeeded: true, Result: lookupDotted(response.Value.JSON, query.Result)}, nil
		case happened == "true":
			return &actions.Settlement{Succeeded: true}, nil
		case happened != "false":
			return nil, nil
		case wait <= 0:
			note := fmt.Sprintf("%s answered that %s is false", query.Tool, query.Happened)
			return &actions.Settlement{Note: note}, nil
		}

		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// lookupDotted returns the JSON at a path such as "order.id", or nil.
func lookupDotted(value json.RawMessage, dotted string) json.RawMessage {
	var path []any
	for name := range strings.SplitSeq(dotted, ".") {
		path = append(path, name)
	}
	return actions.Lookup(value, path)
}
