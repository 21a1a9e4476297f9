package engine

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

// shares divides the output limit between the two streams. Neither can crowd out the other.
func (s *attempt) shares(progress sandbox.Progress) (stdout, stderr int64) {
	limit := int64(s.limits.Output)
	stdout = min(progress.Stdout.Size(), limit-min(progress.Stderr.Size(), limit/2))
	return stdout, limit - stdout
}

// output returns what is to be reported of the run, within the output limit.
func (s *attempt) output(result sandbox.Result) store.Output {
	if s.replaying() || result.Meter == nil && result.Exit == nil {
		return s.pastOutput() // this attempt did not get as far as the last
	}
	stdoutRoom, stderrRoom := s.shares(result.Progress)
	output := store.Output{
		Stdout: result.Stdout.Cut(stdoutRoom), Stderr: result.Stderr.Cut(stderrRoom),
		Calls: s.used.direct, Peaks: s.used.peaks, Thread: s.thread,
	}
	if result.Meter != nil {
		output.Usage = s.usage(result.Progress)
	}
	if result.Exit != nil && json.Valid(result.Exit.Result) { // the guest can send anything
		output.Result = bytes.ToValidUTF8(result.Exit.Result, []byte("\ufffd"))
	}
	hasScript := result.Meter != nil
	if limit := int64(s.limits.Output); hasScript && int64(len(output.Result)) > limit {
		output.Usage.OutputBytes = max(output.Usage.OutputBytes, int64(len(output.Result)))
		output.Result, _ = json.Marshal(string(sandbox.StreamOf(output.Result).Cut(limit))) // a string cannot fail
	}
	return output
}

func (s *attempt) pastOutput() store.Output {
	s.past.Thread = cmp.Or(s.thread, s.past.Thread)
	return s.past
}
