package sandbox

import (
	"bytes"
	"testing"
)

func TestAMachineKeepsNothingOfARun(t *testing.T) {
	s := shared(t)
	const probe = `import os
[open("/tmp/a", "w").fileno(), os.listdir("/tmp"), id(bytearray(3_000_000)), os.urandom(4).hex()]`
	want := mustRun(t, probe)
	for name, code := range map[string]string{
		"growth":      `kept = b"\xff" * 60_000_000`,
		"descriptors": "import os\nkept = [open(f'/tmp/{n}', 'w') for n in range(20)]\nos.closerange(2, 9)",
		"exit":        "import os\nos._exit(3)",
		"abort":       "import os\nos.abort()",
		"limit":       "kept = []\nwhile True: kept.append(b'x' * 100_000)",
	} {
		t.Run(name, func(t *testing.T) {
			for s.recycling.Wait(); len(s.spare) > 1; { // so that one machine serves both
				(<-s.spare).close()
			}
			before := <-s.spare
			s.spare <- before
			_, _, _ = run(t, code, testLimits) // most of these fail
			s.recycling.Wait()
			after := <-s.spare
			seen, _ := after.wasm.Memory().Read(0, after.wasm.Memory().Size())
			if after.wasm != before.wasm || !bytes.Equal(seen, append(bytes.Clone(s.image.memory), make([]byte, stackSize)...)) {
				t.Error("the machine is another, or its memory is not the image and then zeros")
			}
			s.spare <- after
			if got := mustRun(t, probe); !bytes.Equal(got.Exit.Result, want.Exit.Result) || got.Usage.Memory != want.Usage.Memory {
				t.Errorf("got %s in %d bytes, want %s in %d", got.Exit.Result, got.Usage.Memory, want.Exit.Result, want.Usage.Memory)
			}
		})
	}
}
