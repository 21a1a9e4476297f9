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
)

type instanceKey struct{}

func instanceOf(ctx context.Context) *instance { return ctx.Value(instanceKey{}).(*instance) }

// wasi is wazero's, which keeps descriptors in the module that calls it. So that a machine keeps none, calls are made as another module.
type wasi struct {
	calls   map[string]api.GoModuleFunction
	process wazero.CompiledModule
}

// processModule has a memory, and nothing else.
const processModule = "\x00asm\x01\x00\x00\x00\x05\x03\x01\x00\x00"

var ownCalls = map[string]func(*instance, api.Memory, []uint64) uint64{rewrite.Yield: schedYield, "clock_time_get": clockTimeGet, "poll_oneoff": pollOneoff}

// instantiateWASI gives the runtime wazero's WASI, with our own clocks, sleep and yield.
func instantiateWASI(ctx context.Context, r wazero.Runtime) (*wasi, error) {
	standard, err := wasi_snapshot_preview1.NewBuilder(r).Compile(ctx)
	if err != nil {
		return nil, err
	}
	w, builder := &wasi{calls: map[string]api.GoModuleFunction{}}, r.NewHostModuleBuilder(wasi_snapshot_preview1.ModuleName)
	for name, f := range standard.ExportedFunctions() {
		own := ownCalls[name]
		w.calls[name] = f.GoFunction().(api.GoModuleFunction)
		builder.NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(func(ctx context.Context, m api.Module, stack []uint64) {
			// The loop counter misses time spent in the host: a short loop could fill
			// 100 MB with random bytes on each turn. So every call is a chance to check.
			in := instanceOf(ctx)
			if in.checkpoint(); own != nil {
				stack[0] = own(in, m.Memory(), stack)
			} else {
				in.wasi(name, stack...)
			}
		}), f.ParamTypes(), f.ResultTypes()).Export(name)
	}
	if _, err = builder.Instantiate(ctx); err == nil {
		w.process, err = r.CompileModule(ctx, []byte(processModule))
	}
	return w, err
}

// schedYield is called for the checkpoint alone.
func schedYield(*instance, api.Memory, []uint64) uint64 { return 0 }

// clockTimeGet answers for the processor-time clocks with the monotonic one,
// which the host can replay.
func clockTimeGet(in *instance, mem api.Memory, params []uint64) uint64 {
	wall, monotonic := in.now()
	if uint32(params[0]) != clockRealtime {
		wall = monotonic
	}
	if !mem.WriteUint64Le(uint32(params[2]), uint64(wall)) {
		return errnoFault
	}
	return 0
}

// pollOneoff supports a sleep and nothing else: no descriptor here can be waited on.
func pollOneoff(in *instance, mem api.Memory, params []uint64) uint64 {
	request, ok := mem.Read(uint32(params[0]), subscriptionSize)
	if !ok {
		return errnoFault
	}
	const kind, clock, timeout, flags = 8, 16, 24, 40 // offsets in a subscription
	if uint32(params[2]) != 1 || request[kind] != 0 {
		return errnoNotSupported
	}
	d := time.Duration(min(binary.LittleEndian.Uint64(request[timeout:]), math.MaxInt64))
	if absolute := request[flags]&1 != 0; absolute {
		now, monotonic := in.now()
		if request[clock] != clockRealtime {
			now = monotonic
		}
		d -= time.Duration(now)
	}
	var event [eventSize]byte
	copy(event[:8], request) // the caller's tag
	in.sleep(d)
	if !mem.Write(uint32(params[1]), event[:]) || !mem.WriteUint32Le(uint32(params[3]), 1) {
		return errnoFault
	}
	return 0
}
