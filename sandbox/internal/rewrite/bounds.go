package rewrite

import "slices"

// Slack is how many bytes past its last page the memory of a rewritten module must have. It is less than a page, so memory.size leaves it out.
const Slack = 4096

const (
	opSelect     = 0x1b
	opLocalGet   = 0x20
	opLocalSet   = 0x21
	opLocalTee   = 0x22
	opFirstLoad  = 0x28
	opI32Load8U  = 0x2d
	opFirstStore = 0x36
	opLastStore  = 0x3e
)

// accessSize is that of each load and store, by opcode.
var accessSize = [...]uint32{4, 8, 4, 8, 1, 1, 2, 2, 1, 1, 2, 2, 4, 4, 4, 8, 4, 8, 1, 2, 1, 2, 4}

// A base is one value of a local, and the accesses through it in a stretch of code that has one way in.
type base struct {
	local        uint32
	at           int    // of the first access
	first, reach uint32 // where that one ends, and where the furthest does
}

// widen copies a function, with fewer bounds checks for wazero to make. wazero checks every access, unless it has checked
// one through the same value that reaches as far. So the first access through a local gets a load before it, at the
// furthest offset that is to come. The load is dropped, and its check stays.
//
// Every access is still checked, so a wrong guess here costs only time.
func widen(function []byte, globals uint32) []byte {
	r := &reader{data: function}
	r.each(func(uint32) { r.uint32(); r.byte() }) // locals
	var used, stack []*base                       // the stack is as much of its top as is known
	current := map[uint32]*base{}
	pop := func(n int) (lowest *base) {
		if n > len(stack) {
			stack = stack[:0]
			return nil
		}
		lowest, stack = stack[len(stack)-n], stack[:len(stack)-n]
		return lowest
	}
	for r.more() {
		at := len(function) - len(r.data)
		switch op, operand := instruction(r, globals); {
		case op == opLocalSet, op == opLocalTee, op == opLocalGet:
			if op != opLocalGet {
				pop(1)
				delete(current, operand)
			}
			if current[operand] == nil {
				current[operand] = &base{local: operand}
			}
			if op != opLocalSet {
				stack = append(stack, current[operand])
			}
		case opFirstLoad <= op && op <= opLastStore:
			var b *base
			if op >= opFirstStore {
				b = pop(2)
			} else {
				b = pop(1)
				stack = append(stack, nil)
			}
			if end := operand + accessSize[op-opFirstLoad]; b != nil && b == current[b.local] && operand < Slack && end <= Slack {
				if b.first == 0 {
					b.at, b.first, used = at, end, append(used, b)
				}
				b.reach = max(b.reach, end)
			}
		case op == opGlobalGet, opI32Const <= op && op <= 0x44:
			stack = append(stack, nil)
		case op >= 0x45 && op <= 0xc4, op == opSelect:
			pop(operands(op))
			stack = append(stack, nil)
		case op == opLoop, op == opEnd, op == 0x05:
			clear(current)
			fallthrough
		default:
			stack = stack[:0]
		}
	}
	out, copied := make([]byte, 0, len(function)), 0
	for _, b := range used {
		if b.reach > b.first {
			probe := appendUint(append(appendUint([]byte{opLocalGet}, b.local), opI32Load8U, 0), b.reach-1)
			out, copied = append(append(append(out, function[copied:b.at]...), probe...), opDrop), b.at
		}
	}
	return slices.Concat(out, function[copied:])
}

// operands counts those of an arithmetic instruction.
func operands(op byte) int {
	switch {
	case op == opSelect:
		return 3
	case op == 0x45, op == 0x50, 0x67 <= op && op <= 0x69, 0x79 <= op && op <= 0x7b, 0x8b <= op && op <= 0x91, 0x99 <= op && op <= 0x9f, op >= 0xa7:
		return 1
	}
	return 2
}
