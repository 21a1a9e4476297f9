package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"image/png"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/guest"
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
	if result.Exit != nil {
		output.Images = checkedImages(result.Exit.Images)
	}
	if limit := int64(a.limits.Output); hasScript && int64(len(output.Result)) > limit {
		output.Usage.OutputBytes = max(output.Usage.OutputBytes, int64(len(output.Result)))
		output.Result, _ = json.Marshal(string(sandbox.StreamOf(output.Result).Cut(limit))) // a string cannot fail
	}
	return output
}

// checkedImages leaves out what a guest calls an image and is not a whole PNG within the bounds, since a model's API
// refuses a whole conversation for one that it cannot read.
func checkedImages(given []guest.Image) (images []store.Image) {
	const maxSide, maxName = 2000, 200
	for _, image := range given[:min(len(given), guest.MaxImages)] {
		size, err := png.DecodeConfig(bytes.NewReader(image.PNG))
		if err != nil || max(size.Width, size.Height) > maxSide || len(image.PNG) > guest.MaxImageSize {
			continue
		}
		if _, err := png.Decode(bytes.NewReader(image.PNG)); err != nil {
			continue
		}
		name := actions.Clip(image.Name, maxName)
		images = append(images, store.Image{Name: name, Width: size.Width, Height: size.Height, PNG: image.PNG})
	}
	return images
}

func (a *attempt) pastOutput() store.Output {
	a.past.Thread = cmp.Or(a.thread, a.past.Thread)
	return a.past
}
