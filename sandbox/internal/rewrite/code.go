package rewrite

import "slices"

const (
	typeI32   = 0x7f
	typeI64   = 0x7e
	typeEmpty = 0x40

	// stackPointerGlobal is the index of the C stack pointer.
	stackPointerGlobal = 0
)

// loadInterval is "i32.const 100000": the loop iterations between calls to the
// host, which come to about a millisecond.
var loadInterval = []byte{opI32Const, 0xa0, 0x8d, 0x06}

func globalGet(index uint32) []byte { return appendUint([]byte{opGlobalGet}, index) }
func globalSet(index uint32) []byte { return appendUint([]byte{opGlobalSet}, index) }

// countdown returns the code for the head of every loop:
//
//	if --counter <= 0 { yield(); counter = interval }
func countdown(counter, yield uint32) []byte {
	return slices.Concat(
		globalGet(counter), []byte{opI32Const, 1, opI32Sub}, globalSet(counter),
		globalGet(counter), []byte{opI32Const, 0, opI32LeS, opIf, typeEmpty},
		appendUint([]byte{opCall}, yield), []byte{opDrop},
		loadInterval, globalSet(counter),
		[]byte{opEnd},
	)
}

// charge returns the code that comes before a copy or fill of memory, whose length is on top of the stack:
//
//	counter -= length / 256
func charge(counter, scratch uint32) []byte {
	return slices.Concat(
		globalSet(scratch), globalGet(scratch), // takes a copy of the length
		globalGet(counter), globalGet(scratch), []byte{opI32Const, 8, opI32ShrU, opI32Sub}, globalSet(counter),
	)
}

// stackGuard returns the code that follows a function's first move of the stack pointer:
//
//	if pointer < floor { trap }
func stackGuard(floor uint32, pointerType byte) []byte {
	pointer := globalGet(stackPointerGlobal)
	if pointerType == typeI64 {
		pointer = append(pointer, opI32WrapI64)
	}
	return slices.Concat(
		pointer, globalGet(floor),
		[]byte{opI32LtU, opIf, typeEmpty, opUnreachable, opEnd},
	)
}

// An instrumenter adds those three pieces of code to the functions of one module.
type instrumenter struct {
	countdown, charge, stackGuard []byte
	// globals is how many the module had before it was rewritten.
	globals uint32
}

// instrument returns a copy of a function, with the countdown after each "loop", the charge before each copy or fill,
// and the guard after the first move of the stack pointer.
func (ins instrumenter) instrument(function []byte) ([]byte, error) {
	r := &reader{data: function}
	r.each(func(uint32) { // skips the locals
		r.uint32() // how many
		r.byte()   // of which type
	})

	out := make([]byte, 0, len(function)+len(ins.countdown))
	copied := 0
	insert := func(at int, code []byte) {
		out = append(out, function[copied:at]...)
		out = append(out, code...)
		copied = at
	}
	guarded := false
	for r.more() {
		start := len(function) - len(r.data)
		kind := r.instruction(ins.globals)
		end := len(function) - len(r.data)
		switch {
		case kind == bulkMemory:
			insert(start, ins.charge)
		case kind == loopStart:
			insert(end, ins.countdown)
		case kind == stackPointerSet && !guarded:
			insert(end, ins.stackGuard)
			guarded = true
		}
	}
	return append(out, function[copied:]...), r.err
}
