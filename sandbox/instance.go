package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	xsys "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/experimental/table"
	"github.com/tetratelabs/wazero/sys"

	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/sandbox/internal/memfs"
	"github.com/drawbridge/drawbridge/sandbox/internal/rewrite"
)

const (
	pageSize      = 64 << 10
	frameOverhead = 64 << 10 // room in a frame for names, reasons and a traceback
)

// An instance is one use of a machine, for one run by one goroutine. It is made
// ahead of time, and bound to its job when the run starts.
type instance struct {
	machine
	entry api.Function // runs a script
	// process is the module that holds the descriptors. Its memory is a window on the machine's.
	process api.Module
	quota   memfs.Quota
	random  rand.ChaCha8

	// uncounted is how many bytes of its memory do not count toward the limit.
	uncounted int64

	calls   map[string]api.GoModuleFunction // wazero's WASI
	mounts  []xsys.FS
	devices *memfs.Fixed // /dev
	thread  *memfs.FS    // /thread

	ctx       context.Context
	job       Job
	cores     chan struct{}
	meter     *Meter
	onMessage func(*guest.Message)
	frames    guest.Reader
	stdin     bytes.Buffer
	stdout    Stream
	stderr    Stream

	// lastWall and lastMonotonic are the clock readings that the guest was last given.
	lastWall, lastMonotonic int64
	// monotonicBase is added to the World's monotonic clock, so that a thread's clock goes on from where its last
	// script left it.
	monotonicBase int64
	// leftAt is the wall time at which that script left it. The first reading adds the time since, and clears leftAt.
	leftAt int64

	// exit is set once a script of a thread has ended, while the guest is on its way back to the host.
	exit *guest.Exit
	// stopped is why the guest was unwound, if it was.
	stopped error
	// refusedLine is the line of the batch of calls at which the World stopped the guest, if it did.
	refusedLine int
	// isPostMortem is set once the guest is only being asked where it was stopped.
	isPostMortem bool
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

// instantiate makes an instance, which takes over m. A guest gets only what is granted here.
// boot adds what the interpreter needs once, on its way to the start image.
func (s *Sandbox) instantiate(m machine, boot bool) (*instance, error) {
	in := &instance{machine: m, calls: s.wasi.calls, cores: s.cores}
	stdout := writerFunc(func(p []byte) { in.print(&in.stdout, p) })
	stderr := writerFunc(func(p []byte) { in.print(&in.stderr, p) })
	devices := map[string]io.Writer{"stdout": stdout, "stderr": stderr, "null": io.Discard}

	// Descriptors 0 and 1 carry frames, so a script prints to /dev/stdout.
	config := wazero.NewModuleConfig().
		WithRandSource(&in.random).
		WithWalltime(func() (int64, int32) { return in.fileTime() / 1e9, int32(in.fileTime() % 1e9) }, 1).
		WithStdin(&in.stdin).
		WithStdout(writerFunc(in.receive)).
		WithStderr(stderr).
		WithFSConfig(in.mount(s.system, devices))
	if boot {
		config = config.
			WithArgs(s.system.arguments...).
			WithEnv("PYTHONPATH", runtimeDir).
			WithEnv("PYTHONHOME", s.system.home).
			WithEnv("PYTHONHASHSEED", "0")
	}

	process, err := s.instantiateOn(window{m.memory}, s.wasi.process, config)
	if err != nil {
		m.release()
		return nil, err
	}
	in.process = process
	return in, nil
}

// prepare sets a guest at the entry of img, with an empty stack.
func (in *instance) prepare(img *image) {
	in.global(rewrite.StackFloor).Set(uint64(len(img.memory)))
	in.global(rewrite.StackPointer).Set(uint64(len(img.memory) + stackSize))
	pointer, _ := in.pointer()
	parameters, results := []api.ValueType{pointer, pointer, pointer}, []api.ValueType{pointer}
	in.entry = table.LookupFunction(in.wasm, 0, img.CallSlot, parameters, results)
	in.uncounted = img.uncounted()
}

// bind gives the instance its job.
func (in *instance) bind(ctx context.Context, job Job) {
	in.ctx = context.WithValue(ctx, instanceKey{}, in)
	in.job = job
	in.random.Seed(job.Seed)
	in.frames.MaxSize = job.Limits.Result + frameOverhead

	in.memory.limit = job.Limits.Memory + in.uncounted
	in.memory.full = func() { in.stop(job.Limits.memoryError()) }

	in.quota.Limit = job.Limits.Files
	in.quota.Full = func() {
		in.stop(SizeLimit("files", job.Limits.Files, "write or print less, or delete files under /tmp and /thread"))
	}
	in.quota.Crowded = func() {
		in.stop(&LimitError{
			Limit:  "files",
			Value:  fmt.Sprint(memfs.MaxOpen, " open at once"),
			Advice: "close files when you are done with them",
		})
	}
}

// call runs a function of the guest, and returns the reason why it stopped. That is never nil: a script that has ended
// by itself gives an [exited].
func (in *instance) call(f api.Function, params ...uint64) error {
	in.meter = newMeter(in.job.Limits, in.cores)
	if in.job.Started != nil {
		in.job.Started(in.meter)
	}
	in.meter.start()
	defer in.meter.stop()
	results, err := f.Call(in.ctx, params...)

	if in.stopped != nil {
		return in.stopped
	}
	if err != nil {
		return in.explainTrap(err)
	}
	// Only a script of a thread returns, after its Exit. A null result stands for a Python exception.
	if in.exit == nil || results[0] == 0 {
		return &CrashError{"the script broke the sandbox's own Python code"}
	}
	return exited{Exit: in.exit, returned: true}
}

// explainTrap returns the reason why a guest stopped, given wazero's error, when it was not the host that stopped it.
func (in *instance) explainTrap(err error) error {
	if exit, ok := errors.AsType[*sys.ExitError](err); ok {
		if exit.ExitCode() == 0 {
			return exited{Exit: cmp.Or(in.exit, &guest.Exit{How: guest.Returned})}
		}
		return &CrashError{fmt.Sprintf("the interpreter exited with status %d", exit.ExitCode())}
	}

	pointer := uint32(in.global(rewrite.StackPointer).Get())
	floor := uint32(in.global(rewrite.StackFloor).Get())
	if pointer < floor {
		return &CrashError{"stack overflow: recursion or nesting went too deep for the interpreter; use a loop"}
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return &CrashError{"the interpreter crashed: " + cause}
}

// wasi makes a system call on the guest's behalf.
func (in *instance) wasi(name string, params ...uint64) {
	if mem := in.process.Memory(); int(mem.Size()) != len(in.memory.current) {
		// The guest's memory has changed size. Asking a window for more makes wazero take the size that it has.
		mem.Grow(1)
	}
	in.calls[name].Call(in.ctx, in.process, params)
}

// stop unwinds the guest. No Python handler sees it, and it does not return.
func (in *instance) stop(cause error) {
	in.stopped = cause
	panic(sys.NewExitError(1))
}

// recoverStop turns a stop into an error. It must be deferred by code that may call stop while no guest is running,
// since wazero is not there to catch the panic.
func (in *instance) recoverStop(err *error) {
	if in.stopped != nil {
		_ = recover()
		*err = in.stopped
	}
}

// offMeter runs f while the guest uses no processor time, and holds neither a core nor its OS thread. It then stops
// the guest if f has failed, the context has ended or a limit has been reached.
func (in *instance) offMeter(f func() error) {
	in.meter.stop()
	if err := f(); err != nil {
		in.stop(err)
	}
	if err := context.Cause(in.ctx); err != nil {
		in.stop(err)
	}
	if err := in.meter.check(); err != nil {
		in.stop(err)
	}
	in.meter.start()
}

// checkInterval is how long a guest computes before its limits are checked, and another gets a turn.
const checkInterval = 2 * time.Millisecond

// checkpoint checks the limits and gives other guests a turn, if that is due. It is also where Go's scheduler and
// collector get their turn, since neither can interrupt compiled guest code.
func (in *instance) checkpoint() {
	if time.Since(in.meter.checked) > checkInterval {
		in.offMeter(func() error { return nil })
	}
}

// now reads the World's clocks for the guest.
func (in *instance) now() (wall, monotonic int64) {
	wall, monotonic, err := in.job.World.Now()
	if err != nil {
		in.stop(err)
	}
	if in.leftAt > 0 {
		betweenScripts := max(wall-in.leftAt-monotonic, 0)
		in.monotonicBase += betweenScripts
		in.leftAt = 0
	}
	in.lastWall = wall
	in.lastMonotonic = in.monotonicBase + monotonic
	return wall, in.lastMonotonic
}

func (in *instance) sleep(d time.Duration) {
	if d > 0 {
		in.offMeter(func() error { return in.job.World.Sleep(in.ctx, in.meter, d) })
	}
}

func (in *instance) print(stream *Stream, p []byte) {
	capacity := in.job.Limits.Output
	if in.job.Turn != nil {
		capacity = max(capacity, in.job.Limits.Files/2)
	}
	stream.write(p, capacity)
}

// receive takes what the guest writes to descriptor 1.
func (in *instance) receive(p []byte) {
	message, err := in.frames.Feed(p)
	switch {
	case errors.Is(err, guest.ErrTooLarge):
		in.stop(SizeLimit("result", in.job.Limits.Result,
			"a call's arguments or the script's result are too large; send less at once"))
	case err != nil:
		in.stop(protocolError(err))
	case message != nil:
		in.onMessage(message)
	}
}

func protocolError(err error) error {
	return &CrashError{fmt.Sprintf("the script wrote to file descriptor 1, which carries the sandbox's protocol (%v); "+
		"use print or sys.stdout", err)}
}

// retire ends the instance, and returns its machine for another.
func (in *instance) retire() machine {
	_ = in.process.Close(context.Background()) // in-memory files cannot fail to close
	return in.machine
}

func (in *instance) close() { in.retire().release() }
