package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/sandbox"
)

// maxRefusals bounds the audit records for a batch that is refused whole, so that refusing is quick.
const maxRefusals = 1000

func countLimit(name string, value int, advice string) error {
	return &sandbox.LimitError{Limit: name, Value: strconv.Itoa(value), Advice: advice}
}

func (s *attempt) journalLimit() error {
	return sandbox.SizeLimit("journal", int64(s.limits.Journal), "it holds every result that the script has had; fetch less, or split the work between scripts")
}

// pass hands the chosen requests to the bridge, a few at a time, until their results have filled room. It then
// gives up on those that are under way.
func (s *attempt) pass(ctx context.Context, meter *sandbox.Meter, requests []bridge.Request, responses []bridge.Response, room int64, chosen func(int) bool) error {
	callCtx, cancel := context.WithDeadline(ctx, meter.Deadline())
	defer cancel()
	defer func() {
		s.used.peaks.Batch = max(s.used.peaks.Batch, int64(len(requests)))
		for i, r := range responses {
			s.used.note(requests[i].Arguments, r.Value.JSON, time.Duration(r.Record.DurationMS)*time.Millisecond)
			if r.Err != nil && r.Err.TooLarge { // by how much is not known
				s.used.peaks.ResultBytes = max(s.used.peaks.ResultBytes, int64(s.limits.Result)+1)
			}
		}
	}()
	var size atomic.Int64
	one := func(i int) (err error) {
		if size.Load() > room {
			return s.refuse(ctx, requests[i:i+1], s.journalLimit())
		}
		if requests[i].Tool == guest.SearchTool {
			responses[i], err = s.search(callCtx, requests[i])
		} else {
			responses[i], err = s.Bridge.Call(callCtx, requests[i])
		}
		if requests[i].Full {
			responses[i].Value = responses[i].Value.Full()
		}
		if size.Add(int64(len(responses[i].Value.JSON))) > room && len(requests) > 1 {
			cancel()
			return cmp.Or(err, s.journalLimit())
		}
		return err
	}
	if len(requests) == 1 && chosen(0) {
		return cmp.Or(one(0), context.Cause(ctx))
	}
	var group errgroup.Group
	group.SetLimit(s.limits.ParallelCalls)
	for i := range requests {
		if chosen(i) && ctx.Err() == nil {
			group.Go(func() error { return one(i) })
		}
	}
	return cmp.Or(group.Wait(), context.Cause(ctx))
}

// search answers search_tools. It calls no tool, so it has no audit record; but it is journalled and counted as a call is.
func (s *attempt) search(ctx context.Context, request bridge.Request) (bridge.Response, error) {
	response := bridge.Response{Record: audit.Record{Tool: guest.SearchTool}}
	var asked struct {
		Query string
		Limit int
	}
	var found bridge.Results
	err := json.Unmarshal(request.Arguments, &asked)
	if len(request.References) > 0 {
		return bridge.Response{Unanswered: true}, nil
	}
	if err == nil {
		found, err = s.Bridge.Search(ctx, request.Caller, asked.Query, asked.Limit)
	}
	if err != nil {
		response.Err = tool.Errorf(tool.InvalidArguments, tool.NotSent, "search_tools: %.300v", err)
		return response, nil
	}
	response.Value.JSON, err = json.Marshal(found)
	return response, err
}

// refuse audits calls that a limit keeps from the bridge, and returns why.
func (s *attempt) refuse(ctx context.Context, requests []bridge.Request, why error) error {
	for _, request := range requests[:min(len(requests), maxRefusals)] {
		if err := s.Bridge.Refuse(ctx, request, why); err != nil {
			return err
		}
	}
	return why
}

// refuseHeld audits held calls that a limit keeps from becoming rows, and returns why.
func (s *attempt) refuseHeld(ctx context.Context, responses []bridge.Response, why error) error {
	if _, isLimit := errors.AsType[*sandbox.LimitError](why); !isLimit {
		return why // the calls are asked for again when the run goes on
	}
	var records []audit.Record
	for _, response := range responses {
		if response.Held != nil {
			records = append(records, response.Record)
		}
	}
	return s.Store.Refuse(ctx, records, why)
}
