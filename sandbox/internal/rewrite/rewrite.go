// Package rewrite prepares a WASI command module to be metered and to start from
// a saved copy of its memory.
//
// The rewritten module calls the host at intervals, whatever it computes, and has no state that a guest can read but
// its memory and its stack pointer. A module for which that cannot be ensured is refused. The same module is always
// rewritten to the same bytes, and calls may run concurrently.
package rewrite

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// Globals that the rewritten module exports. The guest traps when the C stack
// pointer drops below the floor, which starts at zero.
const (
	StackPointer = "drawbridge_stack_pointer"
	StackFloor   = "drawbridge_stack_floor"
)

// Yield is the WASI import that every loop calls at intervals. Taking over an
// import that already exists means that no function index moves.
const Yield = "sched_yield"

const (
	sectionCustom    = 0
	sectionImport    = 2
	sectionGlobal    = 6
	sectionExport    = 7
	sectionStart     = 8
	sectionCode      = 10
	sectionData      = 11
	sectionDataCount = 12

	kindFunction = 0
	kindGlobal   = 3

	mutable = 1
)

var header = []byte("\x00asm\x01\x00\x00\x00")

// A Segment is a piece of the module's initial memory.
type Segment struct {
	Offset uint32
	Data   []byte
}

// A Module is the result of [Rewrite].
type Module struct {
	// Code has no custom sections and no data.
	Code []byte
	// Data must be written to memory before the module first starts.
	Data []Segment
}

type rewriter struct {
	Module
	yield    uint32
	hasYield bool
	globals  uint32 // how many the module had
	// pointerType is that of the stack pointer. It is i64 in a program that was compiled for 64-bit memory, and lowered.
	pointerType byte
}

// The rewriter adds three globals after the module's own.
func (w *rewriter) counterGlobal() uint32 { return w.globals }
func (w *rewriter) floorGlobal() uint32   { return w.globals + 1 }
func (w *rewriter) scratchGlobal() uint32 { return w.globals + 2 }

// Rewrite adds a counter to every loop and a guard to the stack, and takes out
// the data and custom sections. The result shares memory with wasm.
func Rewrite(wasm []byte) (*Module, error) {
	rest, ok := bytes.CutPrefix(wasm, header)
	if !ok {
		return nil, errors.New("not a WebAssembly module")
	}
	w := &rewriter{Module: Module{Code: bytes.Clone(header)}}
	r := &reader{data: rest}
	for r.more() {
		id := r.byte()
		body := r.sized()
		if r.err != nil {
			return nil, r.err
		}
		if err := w.section(id, body); err != nil {
			return nil, fmt.Errorf("section %d: %w", id, err)
		}
	}
	return &w.Module, w.checkFound()
}

// checkFound returns an error unless the sections so far had all that the added code needs.
func (w *rewriter) checkFound() error {
	switch {
	case !w.hasYield:
		return errors.New("the module does not import " + Yield)
	case w.globals == 0:
		return errors.New("the module has no stack pointer")
	}
	return nil
}

// section rewrites one section and adds it to the code, or leaves it out.
func (w *rewriter) section(id byte, body []byte) error {
	r := &reader{data: body}
	switch id {
	case sectionCustom, sectionDataCount:
		return nil
	case sectionStart:
		return errors.New("a start function would run again over the start image")
	case sectionData:
		w.readData(r)
		return r.err
	case sectionImport:
		w.findYield(r)
	case sectionGlobal:
		w.readGlobals(r)
		zero := []byte{opI32Const, 0}
		body = extend(body, newGlobal(loadInterval)) // the counter
		body = extend(body, newGlobal(zero))         // the floor
		body = extend(body, newGlobal(zero))         // the scratch
	case sectionExport:
		body = extend(body, exportGlobal(StackPointer, stackPointerGlobal))
		body = extend(body, exportGlobal(StackFloor, w.floorGlobal()))
	case sectionCode:
		body = w.instrumentCode(r)
	}
	w.Code = appendSized(append(w.Code, id), body)
	return r.err
}

// extend adds an item to the end of a section's list.
func extend(body, item []byte) []byte {
	r := &reader{data: body}
	count := r.uint32()
	return append(append(appendUint(nil, count+1), r.data...), item...)
}

// newGlobal returns the definition of a mutable i32, given the instruction that yields its initial value.
func newGlobal(initial []byte) []byte {
	return slices.Concat([]byte{typeI32, mutable}, initial, []byte{opEnd})
}

func exportGlobal(name string, index uint32) []byte {
	export := appendSized(nil, []byte(name))
	export = append(export, kindGlobal)
	return appendUint(export, index)
}

func (w *rewriter) findYield(r *reader) {
	r.each(func(i uint32) {
		r.sized() // the module that it comes from
		name := string(r.sized())
		if r.byte() != kindFunction {
			r.failf("the import %q is not a function", name)
		}
		r.uint32() // its type
		if name == Yield {
			w.yield = i
			w.hasYield = true
		}
	})
}

func (w *rewriter) readGlobals(r *reader) {
	w.globals = r.each(func(i uint32) {
		if valueType := r.byte(); i == stackPointerGlobal {
			w.pointerType = valueType
		}
		isMutable := r.byte() != 0
		r.constant()
		if isMutable != (i == stackPointerGlobal) {
			r.failf("global 0, the stack pointer, must be the only mutable global")
		}
	})
}

func (w *rewriter) readData(r *reader) {
	r.each(func(uint32) {
		if r.uint32() != 0 {
			r.failf("a data segment is passive")
		}
		w.Data = append(w.Data, Segment{Offset: r.constant(), Data: r.sized()})
	})
}

// instrumentCode returns the code section with every function instrumented.
func (w *rewriter) instrumentCode(r *reader) []byte {
	if err := w.checkFound(); err != nil {
		r.fail(err)
	}
	ins := instrumenter{
		countdown:  countdown(w.counterGlobal(), w.yield),
		charge:     charge(w.counterGlobal(), w.scratchGlobal()),
		stackGuard: stackGuard(w.floorGlobal(), w.pointerType),
		globals:    w.globals,
	}
	var functions []byte
	count := r.each(func(i uint32) {
		function, err := ins.instrument(r.sized())
		if err != nil {
			r.failf("function %d: %w", i, err)
		}
		functions = appendSized(functions, function)
	})
	return append(appendUint(nil, count), functions...)
}
