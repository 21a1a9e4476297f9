package sandbox

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/tetratelabs/wazero/sys"
)

// This file finds the line at which a limit has stopped a script. The guest's frames are still in its memory, so the
// host enters the guest once more, and the guest exits with the line as its status. It may have been stopped in the
// middle of anything, so this can fail. It cannot have an effect: the guest gets no system call but that exit, its
// output and usage have been taken, and its memory is thrown away.

const (
	// lineStatus is the exit status for line 0, as in the guest's _boot.py.
	lineStatus = 1 << 16
	// postMortemMemory is what the guest may take beyond what it has, which may be all that its limit allows.
	postMortemMemory = 2 << 20
)

var postMortemLimits = Limits{CPU: 50 * time.Millisecond, Wall: time.Minute}

// errPostMortem stops a guest that asks for a system call during a post-mortem.
var errPostMortem = errors.New("the script has been stopped")

// stoppedLine returns the script's line that a stopped guest was executing, or 0 if that cannot be told.
func (in *instance) stoppedLine(img *image) int {
	if in.exit != nil { // the script had ended
		return 0
	}
	if in.refusedLine != 0 {
		return in.refusedLine
	}
	in.isPostMortem = true
	in.stopped = nil
	in.memory.limit = int64(len(in.memory.current)) + postMortemMemory
	in.restoreThreadState(img)

	in.meter = newMeter(postMortemLimits, in.cores)
	in.meter.start()
	defer in.meter.stop()
	const noKeywords = 0
	_, err := in.entry.Call(in.ctx, uint64(img.Entry), uint64(img.NoArguments), noKeywords)

	exit, hasExited := errors.AsType[*sys.ExitError](err)
	if !hasExited || exit.ExitCode() < lineStatus {
		return 0
	}
	return int(exit.ExitCode() - lineStatus)
}

// restoreThreadState lets Python run in a guest that was stopped inside a system call. For the time of such a call,
// CPython clears its pointer to the current thread's state, which the start image has set.
func (in *instance) restoreThreadState(img *image) {
	_, pointerSize := in.pointer()
	size := int(pointerSize)
	for at := 0; at+size <= len(img.memory); at += size {
		pointer := pointerAt(img.memory, at)
		if pointer != 0 && pointerAt(in.memory.current, at) == 0 && isMainThreadState(img.memory, pointer, size) {
			copy(in.memory.current[at:], img.memory[at:at+size])
			return
		}
	}
}

// maxInterpreterState bounds the size of CPython's PyInterpreterState.
const maxInterpreterState = 1 << 20

// isMainThreadState reports whether an address is that of the only PyThreadState. That starts with two null links and
// a pointer to its interpreter's state, which it lies inside, and which points back to it.
func isMainThreadState(memory []byte, address, pointerSize int) bool {
	if address+3*pointerSize > len(memory) {
		return false
	}
	isAlone := pointerAt(memory, address) == 0 && pointerAt(memory, address+pointerSize) == 0
	interpreter := pointerAt(memory, address+2*pointerSize)
	isInside := 0 < interpreter && interpreter < address && address-interpreter < maxInterpreterState
	if !isAlone || !isInside {
		return false
	}
	for at := interpreter; at < address; at += pointerSize {
		if pointerAt(memory, at) == address {
			return true
		}
	}
	return false
}

// pointerAt reads the low half of a pointer that has 64 bits, since memory is within 4 GiB.
func pointerAt(memory []byte, at int) int { return int(binary.LittleEndian.Uint32(memory[at:])) }
