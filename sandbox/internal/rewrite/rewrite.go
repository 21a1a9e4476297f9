// Package rewrite prepares a WASI command module to be metered and to start from
// a saved copy of its memory.
package rewrite

import (
	"bytes"
	"errors"
	"fmt"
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
	globals  uint32 // how many the module had; the counter, the floor and a scratch come after them
}

// Rewrite adds a counter to every loop and a guard to the stack, and takes out
// the data and custom sections. The result shares memory with wasm.
func Rewrite(wasm []byte) (*Module, error) {
	rest, ok := bytes.CutPrefix(wasm, header)
	if !ok {
		return nil, errors.New("not a WebAssembly module")
	}
	w := &rewriter{Module: Module{Code: bytes.Clone(header)}}
	for r := (&reader{data: rest}); r.more(); {
		id, body := r.byte(), r.sized()
		if r.err != nil {
			return nil, r.err
		}
		if err := w.section(id, body); err != nil {
			return nil, fmt.Errorf("section %d: %w", id, err)
		}
	}
	return &w.Module, w.ready()
}

func (w *rewriter) ready() error {
	switch {
	case !w.hasYield:
		return errors.New("the module does not import " + Yield)
	case w.globals == 0:
		return errors.New("the module has no stack pointer")
	}
	return nil
}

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
		body = extend(body, append(append([]byte{typeI32, 1}, loadInterval...), opEnd))
		for range 2 {
			body = extend(body, []byte{typeI32, 1, opI32Const, 0, opEnd})
		}
	case sectionExport:
		body = extend(body, append(appendSized(nil, []byte(StackPointer)), kindGlobal, 0))
		body = extend(body, appendUint(append(appendSized(nil, []byte(StackFloor)), kindGlobal), w.globals+1))
	case sectionCode:
		body = w.meter(r)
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

func (w *rewriter) findYield(r *reader) {
	r.each(func(i uint32) {
		_, name := r.sized(), string(r.sized())
		if r.byte() != kindFunction {
			r.failf("the import %q is not a function", name)
		}
		r.uint32()
		if name == Yield {
			w.yield, w.hasYield = i, true
		}
	})
}

func (w *rewriter) readGlobals(r *reader) {
	w.globals = r.each(func(i uint32) {
		_, mutable, _ := r.byte(), r.byte() != 0, r.constant()
		if mutable != (i == 0) {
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

func (w *rewriter) meter(r *reader) []byte {
	if err := w.ready(); err != nil {
		r.fail(err)
	}
	head, toll, guard := countdown(w.globals, w.yield), charge(w.globals, w.globals+2), stackGuard(w.globals+1)
	var functions []byte
	count := r.each(func(i uint32) {
		function, err := meterFunction(r.sized(), head, toll, guard, w.globals)
		if err != nil {
			r.failf("function %d: %w", i, err)
		}
		functions = appendSized(functions, function)
	})
	return append(appendUint(nil, count), functions...)
}
