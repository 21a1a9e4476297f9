package effect

import (
	"bytes"
	"context"
	"encoding/json"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// A Reader makes the reads that the owner has declared as "before", through the gate and as the rows' caller.
type Reader struct {
	Bridge *bridge.Bridge
	// Request has the caller, the run and the limits of each read.
	Request bridge.Request
	// Parallel is how many reads are made at once, and Room bounds the bytes of their results together.
	Parallel int
	Room     int64
	// Time bounds the reads of [Reader.Work], and then its comparisons.
	Time time.Duration
}

// A Reading is the outcome of one row's declared read.
type Reading struct {
	Basis Basis
	// Err is the read's own error, if it failed.
	Err *tool.Error
}

// Read returns a reading for each row. Its Basis is nil if the row's tool declares no read, or if the read needs an
// argument that the row lacks or takes from an earlier row. Rows that need the same read share it.
// An error is the host's own.
func (r Reader) Read(ctx context.Context, rows []actions.Row) ([]Reading, error) {
	var distinct []bridge.Request
	indexOfCall := map[string]int{}
	indexOfRow := map[int]int{}
	for i, row := range rows {
		call, isDeclared := r.Bridge.BeforeRead(row.Call)
		if !isDeclared {
			continue
		}
		key := call.Fingerprint()
		if _, isKnown := indexOfCall[key]; !isKnown {
			indexOfCall[key] = len(distinct)
			distinct = append(distinct, r.request(call, row.Tool))
		}
		indexOfRow[i] = indexOfCall[key]
	}

	answers, err := r.readAll(ctx, distinct)
	if err != nil {
		return nil, err
	}
	readings := make([]Reading, len(rows))
	room := r.Room
	for i := range rows {
		index, isDeclared := indexOfRow[i]
		if !isDeclared {
			continue
		}
		readings[i] = answers[index]
		room -= int64(len(answers[index].Basis[0].Result))
		if room < 0 { // each row that shares a result is compared with it
			readings[i] = failed(errNoRoom)
		}
	}
	return readings, nil
}

func (r Reader) request(read actions.Call, writeTool string) bridge.Request {
	request := r.Request
	request.Call = read
	request.Reason = "show what " + writeTool + " would change"
	request.Repeated = true // the rows have been counted by the rate limits
	return request
}

var (
	errNoRoom = tool.Errorf(tool.Failed, tool.Declined, "the results of these reads are over the journal limit")
	errNoTime = tool.Errorf(tool.Timeout, tool.NotSent, "there was no time left to make the read")
	errGated  = tool.Errorf(tool.AccessDenied, tool.Declined, "the read needs an approval itself")
)

func failed(err *tool.Error) Reading {
	match := Match{IsDeclared: true, Failure: actions.Clip(err.Message, maxValue)}
	return Reading{Basis: Basis{match}, Err: err}
}

func (r Reader) readAll(ctx context.Context, requests []bridge.Request) ([]Reading, error) {
	readings := make([]Reading, len(requests))
	var size atomic.Int64
	var group errgroup.Group
	group.SetLimit(r.Parallel)
	for i, request := range requests {
		group.Go(func() (err error) {
			switch {
			case ctx.Err() != nil:
				readings[i] = failed(errNoTime)
			case size.Load() > r.Room:
				readings[i] = failed(errNoRoom)
			default:
				readings[i], err = r.readOne(ctx, request)
			}
			if err == nil {
				size.Add(int64(len(readings[i].Basis[0].Result)))
			}
			return err
		})
	}
	return readings, group.Wait()
}

func (r Reader) readOne(ctx context.Context, request bridge.Request) (Reading, error) {
	response, err := r.Bridge.Call(ctx, request)
	switch {
	case err != nil:
		return Reading{}, err
	case response.Held != nil:
		return failed(errGated), nil
	case response.Err != nil:
		return failed(response.Err), nil
	}
	read := Read{Tool: request.Tool, Arguments: r.Bridge.RedactJSON(request.Arguments), Result: response.Value.JSON}
	return Reading{Basis: Basis{{Read: read, IsDeclared: true}}}, nil
}

// Work returns the effects of new rows, as they are to be stored. A row's declared read takes the place of the run's
// own reads, unless it fails and those have the record.
func (r Reader) Work(ctx context.Context, rows []actions.Row, reads []Read) ([]store.Effect, error) {
	reading, cancel := context.WithTimeout(ctx, r.Time)
	defer cancel()
	readings, err := r.Read(reading, rows)
	if err != nil {
		return nil, err
	}

	comparing, cancel := context.WithTimeout(ctx, r.Time)
	defer cancel()
	bases := Find(comparing, rows, reads, r.Room, r.parameters(comparing))
	for i, reading := range readings {
		if reading.Basis != nil && (reading.Err == nil || bases[i] == nil) {
			bases[i] = reading.Basis
		}
		for j, match := range bases[i] {
			bases[i][j].Arguments = r.Bridge.RedactJSON(match.Arguments)
		}
	}
	effects := make([]store.Effect, len(rows))
	for i, shown := range Describe(comparing, rows, bases) {
		effects[i] = Stored(shown, bases[i])
	}
	return effects, context.Cause(ctx)
}

// parameters returns a function that looks up each tool's parameters once.
func (r Reader) parameters(ctx context.Context) func(tool string) []string {
	known := map[string][]string{}
	return func(tool string) []string {
		if _, isKnown := known[tool]; !isKnown {
			known[tool] = r.Bridge.Parameters(ctx, r.Request.Caller, tool)
		}
		return known[tool]
	}
}

// IsCheckedAtClaim reports whether an effect rests on a declared read, and should be the same when its row is sent.
func IsCheckedAtClaim(e *actions.Effect) bool {
	isDeclared := e != nil && len(e.Records) == 1 && e.Records[0].From != nil && e.Records[0].From.Line == 0
	return isDeclared && e.Caveat == ""
}

// Same reports whether two effects show a reviewer the same.
func Same(a, b actions.Effect) bool {
	a.Renewed, b.Renewed = false, false
	first, _ := json.Marshal(a) // strings and numbers cannot fail
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}
