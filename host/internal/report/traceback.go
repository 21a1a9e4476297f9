package report

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/drawbridge/drawbridge/host/internal/store"
)

// scriptFrame matches a script's frame in a traceback, with the script's number in its thread and the line. It takes
// the frames of an exception group, and not those of the group's members.
var scriptFrame = regexp.MustCompile(`(?m)^(?:  \| )?  File "<script(?: (\d+))?>", line (\d+)`)

// FailedLine returns the line of its script at which a run failed, or 0 if that is not known.
func FailedLine(failure *store.Failure) (line int) {
	if failure == nil {
		return 0
	}
	// A message may quote another traceback.
	frames := failure.Traceback
	if at := strings.LastIndex(frames, failure.Message); at >= 0 {
		frames = frames[:at]
	}

	// In a thread, the frames of earlier scripts have lower numbers.
	latestScript := 0
	for _, frame := range scriptFrame.FindAllStringSubmatch(frames, -1) {
		script, _ := strconv.Atoi(frame[1]) // outside a thread it is empty
		if script >= latestScript {
			latestScript = script
			line, _ = strconv.Atoi(frame[2]) // too many digits give a line that no script has
		}
	}
	return line
}
