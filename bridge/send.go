package bridge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

// send hands a call to its source. Only the gate calls it.
func send(ctx context.Context, p *passage) Response {
	request := p.sourceRequest()
	if p.approval != nil {
		request.OnTask = func(handle string) { p.approval.Ledger.NoteTask(context.WithoutCancel(ctx), handle) }
	}
	return p.await(ctx, func(ctx context.Context) (tool.Value, *tool.Error) { return p.entry.Source.Call(ctx, request) })
}

// await gets a source's answer, within the limits on its time and size.
func (p *passage) await(ctx context.Context, ask func(context.Context) (tool.Value, *tool.Error)) Response {
	// The cause is this call's own, so that it is not mistaken for the timeout of a call that encloses this one.
	timedOut := errors.New("call_timeout")
	ctx, cancel := context.WithTimeoutCause(ctx, p.timeout(), timedOut)
	defer cancel()

	p.sent = true
	value, err := ask(ctx)
	if err == nil {
		err = p.checkResultSize(value)
	}
	if err != nil {
		return Response{Err: p.explainFailure(err, errors.Is(context.Cause(ctx), timedOut))}
	}

	keepsBlocks := p.Full || p.approval != nil
	if !keepsBlocks {
		value.Envelope.Content = nil
		value.Envelope.Binary = nil
	}
	return Response{Value: value}
}

// timeout is how long the call's tool has to answer.
func (p *passage) timeout() time.Duration {
	own := cmp.Or(p.entry.Rule.CallTimeout, p.Timeout)
	if p.IsTimeoutFirm {
		return min(own, p.Timeout)
	}
	return own
}

// sourceRequest returns what goes to the source: the arguments unchanged, and the effect key in the place that the
// owner has declared for it, if any.
func (p *passage) sourceRequest() tool.Request {
	request := tool.Request{
		Name:        p.entry.Definition.Name,
		InputSchema: p.entry.Definition.InputSchema,
		Arguments:   p.Arguments,
		Repeatable:  p.approval == nil,
	}
	switch place := p.entry.Rule.Key(); {
	case place.Meta != "":
		request.Meta = map[string]any{place.Meta: p.effectKey}
	case place.Argument != "":
		request.Arguments = prependArgument(p.Arguments, place.Argument, p.effectKey)
	}
	return request
}

// prependArgument adds a string to a JSON object that has been checked, and keeps the exact text of its other members.
func prependArgument(arguments []byte, name, value string) []byte {
	object, _ := json.Marshal(map[string]string{name: value}) // strings cannot fail
	afterBrace := bytes.TrimSpace(bytes.TrimSpace(arguments)[1:])
	if afterBrace[0] == '}' {
		return object
	}
	return slices.Concat(object[:len(object)-1], []byte(","), afterBrace)
}

// checkResultSize applies the result limit to as much of a value as the script asked for.
func (p *passage) checkResultSize(value tool.Value) *tool.Error {
	size := len(value.JSON)
	if p.Full {
		size += len(value.Envelope.Content)
	}
	if int64(size) <= p.MaxResult {
		return nil
	}
	err := tool.Errorf(tool.Failed, tool.Done, "%s ran, but its result of %s is over the result limit (%s)",
		p.Tool, humanize.IBytes(uint64(size)), humanize.IBytes(uint64(p.MaxResult)))
	err.TooLarge = true
	return err
}

// explainFailure words a failed call's error for the script's author. It keeps the error's fate.
func (p *passage) explainFailure(err *tool.Error, timedOut bool) *tool.Error {
	wasAnswered := err.Fate == tool.Declined || err.Fate == tool.Done
	if timedOut && !wasAnswered {
		late := tool.Errorf(tool.Timeout, err.Fate,
			"%s did not answer within the call_timeout limit (%s)", p.Tool, p.timeout())
		late.MayEnd = err.MayEnd
		return late
	}
	if err.TooLarge && p.approval == nil { // a write gets no such advice, since it must not be sent again
		err.Message += "; ask for less"
	}
	return err
}
