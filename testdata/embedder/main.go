// Command embedder is built as a module of its own, to show that package host can be used from outside.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	ctx := context.Background()
	var sent atomic.Int64
	send := host.Function{Source: "mail", Name: "send", Call: func(context.Context, json.RawMessage) (any, error) { return sent.Add(1), nil }}
	h := must(host.Open(ctx, config.Config{}, host.Options{Functions: []host.Function{send}}))
	defer h.Close()
	owner := must(h.As(""))
	report := must(owner.Run(ctx, host.Script{Code: `[call_tool("go:mail:send", {"to": to}) for to in "ab"]`}))
	fmt.Printf("paused with %d sent; ", sent.Load())
	must(owner.Decide(ctx, report.Action.ID, actions.Decision{Approve: true, Digest: report.Action.Digest}))
	report = must(owner.Resume(ctx, report.RunID))
	fmt.Printf("%s with %d sent\n", report.Status, sent.Load())
}
