package rewrite

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
)

// module assembles a module that exports one function, "f", with the given code.
func module(code ...byte) []byte {
	section := func(id byte, body string) []byte { return appendSized([]byte{id}, []byte(body)) }
	function := appendSized(nil, slices.Concat([]byte{1, 1, typeI32}, code, []byte{opEnd}))
	return slices.Concat(header,
		section(1, "\x01\x60\x00\x01\x7f"), // () -> i32
		section(sectionImport, "\x01\x04wasi\x0bsched_yield\x00\x00"),
		section(3, "\x01\x00"),
		section(5, "\x01\x00\x01"),
		section(sectionGlobal, "\x01\x7f\x01\x41\x80\x01\x0b"),
		section(sectionExport, "\x01\x01f\x00\x01"),
		section(sectionCode, "\x01"+string(function)),
		section(sectionData, "\x01\x00\x41\x08\x0b\x02hi"),
		section(sectionCustom, "\x05debugnotes"),
	)
}

// countTo is "do n++ while n < 350000; return n", after a constant whose bytes look like loops.
var countTo = module(0x43, 3, 3, 3, 3, opDrop,
	opLoop, typeEmpty, 0x20, 0, opI32Const, 1, 0x6a, 0x22, 0, opI32Const, 0xb0, 0xae, 0x15, 0x49, 0x0d, 0, opEnd, 0x20, 0)

func TestLoopsCallTheHost(t *testing.T) {
	ctx := t.Context()
	rewritten, err := Rewrite(countTo)
	if err != nil {
		t.Fatal(err)
	}
	if len(rewritten.Data) != 1 || rewritten.Data[0].Offset != 8 || string(rewritten.Data[0].Data) != "hi" {
		t.Errorf("data = %v", rewritten.Data)
	}
	if bytes.Contains(rewritten.Code, []byte("notes")) {
		t.Error("a custom section was kept")
	}
	r, yields := wazero.NewRuntime(ctx), 0
	defer r.Close(ctx)
	if _, err := r.NewHostModuleBuilder("wasi").NewFunctionBuilder().
		WithFunc(func() int32 { yields++; return 0 }).Export(Yield).Instantiate(ctx); err != nil {
		t.Fatal(err)
	}
	m, err := r.Instantiate(ctx, rewritten.Code)
	if err != nil {
		t.Fatal(err)
	}
	results, err := m.ExportedFunction("f").Call(ctx)
	if err != nil || results[0] != 350000 || yields != 3 || m.ExportedGlobal(StackPointer).Get() != 128 {
		t.Errorf("f() = %v, %v, with %d yields", results, err, yields)
	}
}

func TestRefusals(t *testing.T) {
	for want, wasm := range map[string][]byte{
		"not a WebAssembly module":    []byte("ELF"),
		"cut short":                   countTo[:len(countTo)-3],
		"unsupported opcode 0xfd":     module(0xfd, 0),
		"unsupported opcode 0x12":     module(0x12, 1), // a tail call is a loop with no counter
		"global that does not exist":  module(opGlobalGet, 1),
		"does not import sched_yield": bytes.Replace(countTo, []byte("yield"), []byte("other"), 1),
	} {
		if _, err := Rewrite(wasm); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

// FuzzRewrite checks that no input panics, and that valid code stays valid.
func FuzzRewrite(f *testing.F) {
	f.Add(countTo)
	f.Add([]byte{opLoop, typeI32, 0x02, typeEmpty, opI32Const, 0, 0x0e, 1, 0, 1, opEnd, opI32Const, 0x7f, opEnd})
	r := wazero.NewRuntimeWithConfig(context.Background(), wazero.NewRuntimeConfigInterpreter())
	validate := func(wasm []byte) error {
		compiled, err := r.CompileModule(context.Background(), wasm)
		if err == nil {
			err = compiled.Close(context.Background())
		}
		return err
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = Rewrite(data)
		original := module(data...)
		if rewritten, err := Rewrite(original); err == nil && validate(original) == nil {
			if err := validate(rewritten.Code); err != nil {
				t.Fatal(err)
			}
		}
	})
}
