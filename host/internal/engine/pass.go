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

// journalRoom returns the bytes that are left of the journal limit.
func (a *attempt) journalRoom() int64 { return int64(a.limits.Journal) - a.used.journal }

func (a *attempt) journalLimit() error {
	const advice = "it holds every result that the script has had; fetch less, or split the work between scripts"
	return sandbox.SizeLimit("journal", int64(a.limits.Journal), advice)
}

// passChosen hands the chosen requests to the bridge, a few at a time, and fills in their responses. Once their results
// have filled room, it gives up on those that are under way, and refuses the rest.
func (a *attempt) passChosen(
	ctx context.Context, meter *sandbox.Meter,
	requests []bridge.Request, responses []bridge.Response, room int64, isChosen func(int) bool,
) error {
	callCtx, giveUp := context.WithDeadline(ctx, meter.Deadline())
	defer giveUp()
	defer a.notePeaks(requests, responses)

	var size atomic.Int64
	passOne := func(i int) (err error) {
		if size.Load() > room {
			return a.refuse(ctx, requests[i:i+1], a.journalLimit())
		}
		responses[i], err = a.callOrSearch(callCtx, requests[i])
		isOverRoom := size.Add(int64(len(responses[i].Value.JSON))) > room
		if isOverRoom && len(requests) > 1 {
			giveUp()
			return cmp.Or(err, a.journalLimit())
		}
		return err
	}

	if len(requests) == 1 && isChosen(0) { // the usual case needs no goroutine
		return cmp.Or(passOne(0), context.Cause(ctx))
	}
	var group errgroup.Group
	group.SetLimit(a.limits.ParallelCalls)
	for i := range requests {
		if isChosen(i) && ctx.Err() == nil {
			group.Go(func() error { return passOne(i) })
		}
	}
	return cmp.Or(group.Wait(), context.Cause(ctx))
}

func (a *attempt) notePeaks(requests []bridge.Request, responses []bridge.Response) {
	peaks := &a.used.peaks
	peaks.Batch = max(peaks.Batch, int64(len(requests)))
	for i, r := range responses {
		a.noteCall(requests[i].Call, r.Value.JSON, time.Duration(r.Record.DurationMS)*time.Millisecond)
		if r.Err != nil && r.Err.TooLarge { // by how much is not known
			peaks.ResultBytes = max(peaks.ResultBytes, int64(a.limits.Result)+1)
		}
	}
}

// callOrSearch may run on several goroutines at once.
func (a *attempt) callOrSearch(ctx context.Context, request bridge.Request) (response bridge.Response, err error) {
	if request.Tool == guest.SearchTool {
		response, err = a.search(ctx, request)
	} else {
		response, err = a.bridge.Call(ctx, request)
	}
	if request.Full {
		response.Value = response.Value.Full()
	}
	return response, err
}

// search answers search_tools. It calls no tool, so it has no audit record, but it is journalled and counted as a call is.
func (a *attempt) search(ctx context.Context, request bridge.Request) (bridge.Response, error) {
	if len(request.References) > 0 { // a look-ahead's query holds the result of a write
		return bridge.Response{Unanswered: true}, nil
	}
	response := bridge.Response{Record: audit.Record{Tool: guest.SearchTool}}
	found, searchErr := a.find(ctx, request)
	if searchErr != nil {
		response.Err = tool.Errorf(tool.InvalidArguments, tool.NotSent, "search_tools: %.300v", searchErr)
		return response, nil
	}
	var err error
	response.Value.JSON, err = json.Marshal(found)
	return response, err
}

func (a *attempt) find(ctx context.Context, request bridge.Request) (bridge.Results, error) {
	var asked struct {
		Query string
		Limit int
	}
	if err := json.Unmarshal(request.Arguments, &asked); err != nil {
		return bridge.Results{}, err
	}
	return a.bridge.Search(ctx, request.Caller, asked.Query, asked.Limit)
}

// refuse audits calls that a limit keeps from the bridge, and returns why.
func (a *attempt) refuse(ctx context.Context, requests []bridge.Request, why error) error {
	for _, request := range requests[:min(len(requests), maxRefusals)] {
		if err := a.bridge.Refuse(ctx, request, why); err != nil {
			return err
		}
	}
	return why
}

// refuseHeld audits held calls that a limit keeps from becoming rows, and returns why.
func (a *attempt) refuseHeld(ctx context.Context, responses []bridge.Response, why error) error {
	if _, isLimit := errors.AsType[*sandbox.LimitError](why); !isLimit {
		return why // the calls are asked for again when the run goes on
	}
	var records []audit.Record
	for _, response := range responses {
		if response.Held != nil {
			records = append(records, response.Record)
		}
	}
	return a.store.Refuse(ctx, records, why)
}
