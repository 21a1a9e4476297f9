package sandbox

import (
	"context"
	"encoding/binary"
	"math"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/drawbridge/drawbridge/sandbox/internal/rewrite"
)

// WASI constants, from the preview 1 specification.
const (
	errnoFault        = 21
	errnoNotSupported = 58
	clockRealtime     = 0
	subscriptionSize  = 48
	eventSize         = 32
	userDataSize      = 8
	eventTypeClock    = 0
	flagAbsoluteTime  = 1
)

type instanceKey struct{}

func instanceOf(ctx context.Context) *instance { return ctx.Value(instanceKey{}).(*instance) }

// A wasi is wazero's implementation of WASI, which keeps descriptors in the module that calls it. So that a machine
// keeps none, each call is made on behalf of another module, the instance's process.
type wasi struct {
	calls   map[string]api.GoModuleFunction
	process wazero.CompiledModule
}

// processModule has a memory, and nothing else.
const processModule = "\x00asm\x01\x00\x00\x00\x05\x03\x01\x00\x00"

// An ownCall is a WASI function that the sandbox implements itself. It returns an errno.
type ownCall func(in *instance, mem api.Memory, params []uint64) uint64

var ownCalls = map[string]ownCall{
	rewrite.Yield:    schedYield,
	"clock_time_get": clockTimeGet,
	"poll_oneoff":    pollOneoff,
}

// instantiateWASI gives the runtime wazero's WASI, with our own clocks, sleep and yield.
func instantiateWASI(ctx context.Context, r wazero.Runtime) (*wasi, error) {
	standard, err := wasi_snapshot_preview1.NewBuilder(r).Compile(ctx)
	if err != nil {
		return nil, err
	}
	calls := map[string]api.GoModuleFunction{}
	builder := r.NewHostModuleBuilder(wasi_snapshot_preview1.ModuleName)
	for name, f := range standard.ExportedFunctions() {
		calls[name] = f.GoFunction().(api.GoModuleFunction)
		builder.NewFunctionBuilder().
			WithGoModuleFunction(hostFunction(name), f.ParamTypes(), f.ResultTypes()).
			Export(name)
	}
	if _, err := builder.Instantiate(ctx); err != nil {
		return nil, err
	}

	process, err := r.CompileModule(ctx, []byte(processModule))
	if err != nil {
		return nil, err
	}
	return &wasi{calls: calls, process: process}, nil
}

// hostFunction returns what a guest calls as the WASI function of the given name.
func hostFunction(name string) api.GoModuleFunc {
	own := ownCalls[name]
	return func(ctx context.Context, m api.Module, stack []uint64) {
		in := instanceOf(ctx)
		if in.isPostMortem && name != rewrite.Yield && name != "proc_exit" {
			in.stop(errPostMortem)
		}
		// The loop counter misses time spent in the host: a short loop could fill
		// 100 MB with random bytes on each turn. So every call is a chance to check.
		in.checkpoint()
		if own != nil {
			stack[0] = own(in, m.Memory(), stack)
		} else {
			in.wasi(name, stack...)
		}
	}
}

// schedYield is called for the checkpoint alone.
func schedYield(*instance, api.Memory, []uint64) uint64 { return 0 }

// clockTimeGet answers for the processor-time clocks with the monotonic one,
// which the host can replay.
func clockTimeGet(in *instance, mem api.Memory, params []uint64) uint64 {
	clock, resultAt := uint32(params[0]), uint32(params[2])
	if !mem.WriteUint64Le(resultAt, uint64(in.readClock(clock))) {
		return errnoFault
	}
	return 0
}

// readClock returns the wall time for the real-time clock, and the monotonic time for any other.
func (in *instance) readClock(clock uint32) int64 {
	wall, monotonic := in.now()
	if clock == clockRealtime {
		return wall
	}
	return monotonic
}

// pollOneoff supports a sleep and nothing else: no descriptor here can be waited on.
func pollOneoff(in *instance, mem api.Memory, params []uint64) uint64 {
	subscriptionAt, subscriptions := uint32(params[0]), uint32(params[2])
	eventAt, eventCountAt := uint32(params[1]), uint32(params[3])
	subscription, ok := mem.Read(subscriptionAt, subscriptionSize)
	if !ok {
		return errnoFault
	}
	const kind, clock, timeout, flags = 8, 16, 24, 40 // offsets in a subscription
	if subscriptions != 1 || subscription[kind] != eventTypeClock {
		return errnoNotSupported
	}

	d := time.Duration(min(binary.LittleEndian.Uint64(subscription[timeout:]), math.MaxInt64))
	if subscription[flags]&flagAbsoluteTime != 0 {
		d -= time.Duration(in.readClock(uint32(subscription[clock])))
	}
	var event [eventSize]byte
	copy(event[:userDataSize], subscription) // an event starts with the same user data as its subscription
	in.sleep(d)
	if !mem.Write(eventAt, event[:]) || !mem.WriteUint32Le(eventCountAt, 1) {
		return errnoFault
	}
	return 0
}
