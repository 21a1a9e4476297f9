package rewrite

// Opcodes, from the WebAssembly specification.
const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opTypedSelect  = 0x1c
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opI32LtU       = 0x49
	opI32LeS       = 0x4c
	opI32Sub       = 0x6b
	opI32ShrU      = 0x76
	opI32WrapI64   = 0xa7
	opExtended     = 0xfc

	firstLoadOrStore, lastLoadOrStore = 0x28, 0x3e
	firstArithmetic, lastArithmetic   = 0x45, 0xc4
)

// The numbers that may follow opExtended.
const (
	lastSaturatingConversion = 7
	extendedMemoryCopy       = 10
	extendedMemoryFill       = 11
)

// An instructionKind says what the rewriter must add to an instruction.
type instructionKind int

const (
	ordinary instructionKind = iota
	loopStart
	bulkMemory // a copy or fill
	stackPointerSet
)

// instruction consumes one instruction of a module that has the given number of globals. It refuses an opcode that it
// does not list, since that could hide a loop, or change state that the start image lacks (the table, data segments).
func (r *reader) instruction(globals uint32) instructionKind {
	switch op := r.byte(); op {
	case opUnreachable, opNop, opElse, opEnd, opReturn, opDrop, opSelect:
		// These have no operand.
	case opLoop:
		r.int64() // the block's type
		return loopStart
	case opBlock, opIf, opI32Const, opI64Const:
		r.int64()
	case opGlobalGet, opGlobalSet:
		global := r.uint32()
		if global >= globals {
			r.failf("a function uses a global that does not exist")
		}
		if op == opGlobalSet && global == stackPointerGlobal {
			return stackPointerSet
		}
	case opBr, opBrIf, opCall, opLocalGet, opLocalSet, opLocalTee, opMemorySize, opMemoryGrow:
		r.uint32()
	case opCallIndirect:
		r.uint32() // the type
		r.uint32() // the table
	case opBrTable:
		r.each(func(uint32) { r.uint32() })
		r.uint32()
	case opTypedSelect:
		r.sized()
	case opF32Const:
		r.take(4)
	case opF64Const:
		r.take(8)
	case opExtended:
		return r.extendedInstruction()
	default:
		switch {
		case firstArithmetic <= op && op <= lastArithmetic:
			// These have no operand.
		case firstLoadOrStore <= op && op <= lastLoadOrStore:
			r.uint32() // the alignment
			r.uint32() // the offset
		default:
			r.failf("unsupported opcode %#02x", op)
		}
	}
	return ordinary
}

// extendedInstruction consumes what follows opExtended.
func (r *reader) extendedInstruction() instructionKind {
	switch op := r.uint32(); {
	case op == extendedMemoryCopy:
		r.take(2)
		return bulkMemory
	case op == extendedMemoryFill:
		r.take(1)
		return bulkMemory
	case op > lastSaturatingConversion:
		r.failf("unsupported opcode 0xfc %d", op)
	}
	return ordinary
}
