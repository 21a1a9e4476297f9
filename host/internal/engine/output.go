package engine

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// shares divides the output limit between the two streams. Neither can crowd out the other.
func (a *attempt) shares(progress sandbox.Progress) (stdout, stderr int64) {
	limit := int64(a.limits.Output)
	stdout = min(progress.Stdout.Size(), limit-min(progress.Stderr.Size(), limit/2))
	return stdout, limit - stdout
}

// output returns what is to be reported of the run, within the output limit.
func (a *attempt) output(result sandbox.Result) store.Output {
	hasScript := result.Meter != nil
	hasRun := hasScript || result.Exit != nil
	if a.isReplaying() || !hasRun {
		return a.pastOutput() // this attempt did not get as far as the last
	}
	stdoutRoom, stderrRoom := a.shares(result.Progress)
	output := store.Output{
		Stdout: result.Stdout.Cut(stdoutRoom),
		Stderr: result.Stderr.Cut(stderrRoom),
		Calls:  a.used.direct,
		Peaks:  a.used.peaks,
		Thread: a.thread,
	}
	if hasScript {
		output.Usage = a.usage(result.Progress)
	}
	if result.Exit != nil && json.Valid(result.Exit.Result) { // the guest can send anything
		output.Result = bytes.ToValidUTF8(result.Exit.Result, []byte("\ufffd"))
	}
	if limit := int64(a.limits.Output); hasScript && int64(len(output.Result)) > limit {
		output.Usage.OutputBytes = max(output.Usage.OutputBytes, int64(len(output.Result)))
		output.Result, _ = json.Marshal(string(sandbox.StreamOf(output.Result).Cut(limit))) // a string cannot fail
	}
	return output
}

func (a *attempt) pastOutput() store.Output {
	a.past.Thread = cmp.Or(a.thread, a.past.Thread)
	return a.past
}
