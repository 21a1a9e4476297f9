package sandbox

import (
	"context"
	"encoding/binary"
	"math"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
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

// instantiateWASI gives the runtime wazero's WASI, with our own clocks, sleep and yield.
func instantiateWASI(ctx context.Context, r wazero.Runtime) (map[string]api.FunctionDefinition, error) {
	builder := r.NewHostModuleBuilder(wasi_snapshot_preview1.ModuleName)
	wasi_snapshot_preview1.NewFunctionExporter().ExportFunctions(builder)
	const i32, i64 = api.ValueTypeI32, api.ValueTypeI64
	replace := func(name string, f func(*instance, api.Memory, []uint64) uint64, params ...api.ValueType) {
		call := api.GoModuleFunc(func(ctx context.Context, m api.Module, stack []uint64) {
			stack[0] = f(instanceOf(ctx), m.Memory(), stack)
		})
		builder.NewFunctionBuilder().WithGoModuleFunction(call, params, []api.ValueType{i32}).Export(name)
	}
	replace(rewrite.Yield, schedYield)
	replace("clock_time_get", clockTimeGet, i32, i64, i32)
	replace("poll_oneoff", pollOneoff, i32, i32, i32, i32)

	// The loop counter misses time spent in the host: a short loop could fill
	// 100 MB with random bytes on each turn. So every call is a chance to check.
	watch := experimental.FunctionListenerFunc(
		func(ctx context.Context, _ api.Module, _ api.FunctionDefinition, _ []uint64, _ experimental.StackIterator) {
			instanceOf(ctx).checkpoint()
		})
	compiled, err := builder.Compile(experimental.WithFunctionListenerFactory(ctx, experimental.FunctionListenerFactoryFunc(
		func(api.FunctionDefinition) experimental.FunctionListener { return watch })))
	if err != nil {
		return nil, err
	}
	_, err = r.InstantiateModule(ctx, compiled, wazero.NewModuleConfig())
	return compiled.ExportedFunctions(), err
}

func schedYield(in *instance, _ api.Memory, _ []uint64) uint64 {
	in.checkpoint()
	return 0
}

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
