package rewrite

import "slices"

const (
	opUnreachable = 0x00
	opLoop        = 0x03
	opIf          = 0x04
	opEnd         = 0x0b
	opCall        = 0x10
	opDrop        = 0x1a
	opGlobalGet   = 0x23
	opGlobalSet   = 0x24
	opI32Const    = 0x41
	opI32LeS      = 0x4c
	opI32LtU      = 0x49
	opI32Sub      = 0x6b
	opI32ShrU     = 0x76
	opBulk        = 0xfc

	typeI32   = 0x7f
	typeEmpty = 0x40
)

// loadInterval is "i32.const 100000": the loop iterations between calls to the
// host, which come to about a millisecond.
var loadInterval = []byte{opI32Const, 0xa0, 0x8d, 0x06}

// countdown returns the code for the head of every loop:
//
//	if --counter <= 0 { yield(); counter = interval }
func countdown(counter, yield uint32) []byte {
	get, set := appendUint([]byte{opGlobalGet}, counter), appendUint([]byte{opGlobalSet}, counter)
	return slices.Concat(
		get, []byte{opI32Const, 1, opI32Sub}, set,
		get, []byte{opI32Const, 0, opI32LeS, opIf, typeEmpty},
		appendUint([]byte{opCall}, yield), []byte{opDrop}, loadInterval, set,
		[]byte{opEnd})
}

// charge returns the code that comes before a copy or fill of memory, whose length is on top of the stack:
//
//	counter -= length / 256
func charge(counter, scratch uint32) []byte {
	length := appendUint([]byte{opGlobalGet}, scratch)
	return slices.Concat(appendUint([]byte{opGlobalSet}, scratch), length,
		appendUint([]byte{opGlobalGet}, counter), length, []byte{opI32Const, 8, opI32ShrU, opI32Sub}, appendUint([]byte{opGlobalSet}, counter))
}

// stackGuard returns the code that follows a function's first move of the stack pointer:
//
//	if pointer < floor { trap }
func stackGuard(floor uint32) []byte {
	return append(appendUint([]byte{opGlobalGet, 0, opGlobalGet}, floor), opI32LtU, opIf, typeEmpty, opUnreachable, opEnd)
}

// meterFunction copies one function, with head after each "loop", toll before each copy or fill, and guard after
// the first "global.set 0". The module has the given number of globals.
func meterFunction(function, head, toll, guard []byte, globals uint32) ([]byte, error) {
	r := &reader{data: function}
	r.each(func(uint32) { r.uint32(); r.byte() }) // locals
	out, copied := make([]byte, 0, len(function)+len(head)), 0
	for r.more() {
		var insert []byte
		start := len(function) - len(r.data)
		op, global := instruction(r, globals)
		at := len(function) - len(r.data)
		switch {
		case op == opBulk && global != 0:
			insert, at = toll, start
		case op == opLoop:
			insert = head
		case op == opGlobalSet && global == 0 && guard != nil:
			insert, guard = guard, nil
		default:
			continue
		}
		out, copied = append(append(out, function[copied:at]...), insert...), at
	}
	return append(out, function[copied:]...), r.err
}

// instruction consumes one instruction and returns its opcode, and the global
// that it names, or 1 for a copy or fill. An opcode that is not listed could hide a loop, or change
// state that the start image lacks (the table, data segments), so it is refused.
func instruction(r *reader, globals uint32) (op byte, global uint32) {
	op = r.byte()
	switch {
	case op <= 0x01, op == 0x05, op == opEnd, op == 0x0f, op == opDrop, op == 0x1b,
		0x45 <= op && op <= 0xc4: // control and arithmetic, with no operand
	case 0x02 <= op && op <= opIf, op == opI32Const, op == 0x42: // a block type or an integer
		r.int64()
	case op == opGlobalGet, op == opGlobalSet:
		if global = r.uint32(); global >= globals {
			r.failf("a function uses a global that does not exist")
		}
	case op == 0x0c, op == 0x0d, op == opCall, 0x20 <= op && op <= 0x22, op == 0x3f, op == 0x40:
		r.uint32()
	case op == 0x11, 0x28 <= op && op <= 0x3e: // call_indirect, loads and stores
		r.uint32()
		r.uint32()
	case op == 0x0e: // br_table
		r.each(func(uint32) { r.uint32() })
		r.uint32()
	case op == 0x1c: // typed select
		r.sized()
	case op == 0x43:
		r.take(4)
	case op == 0x44:
		r.take(8)
	case op == opBulk:
		switch sub := r.uint32(); {
		case sub <= 7: // saturating conversions
		case sub == 10: // memory.copy
			r.take(2)
			global = 1
		case sub == 11: // memory.fill
			r.take(1)
			global = 1
		default:
			r.failf("unsupported opcode 0xfc %d", sub)
		}
	default:
		r.failf("unsupported opcode %#02x", op)
	}
	return op, global
}
