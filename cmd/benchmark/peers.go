package main

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

// A peer is another Python in a process of its own, which times itself.
type peer struct {
	cmd     *exec.Cmd
	in      io.WriteCloser
	answers *json.Decoder
	loading time.Duration
}

// peer starts the peer named "native", "pyodide" or "monty", and installs it first if need be.
func (b *bench) peer(name string) *peer {
	dir := filepath.Join(b.dir, "peers")
	if _, err := os.Stat(dir); err != nil {
		check(os.CopyFS(dir, must(fs.Sub(files, "peers"))))
	}
	p := &peer{cmd: exec.Command(*native, "-I", "native.py")}
	if name != "native" {
		if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
			output(exec.Command("npm", "install", "--prefix", dir,
				"--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"))
		}
		p.cmd = exec.Command("node", "peer.js", name)
	}

	p.cmd.Dir = dir
	p.cmd.Stderr = os.Stderr
	p.in = must(p.cmd.StdinPipe())
	p.answers = json.NewDecoder(bufio.NewReader(must(p.cmd.StdoutPipe())))
	check(p.cmd.Start())
	p.loading = p.answer()
	return p
}

func (p *peer) answer() time.Duration {
	var milliseconds float64
	check(p.answers.Decode(&milliseconds))
	return time.Duration(milliseconds * float64(time.Millisecond))
}

func (p *peer) running(code string) side {
	return func() time.Duration {
		check(json.NewEncoder(p.in).Encode(code))
		return p.answer()
	}
}

func (p *peer) close() {
	check(p.in.Close())
	check(p.cmd.Wait())
}

// fresh returns a side that starts the same interpreter on plain wazero each time. The interpreter is compiled, and
// its library unpacked, beforehand.
func (b *bench) fresh(code string) (_ side, done func()) {
	wasm := must(os.ReadFile(b.interpreter.Path))
	config := wazero.NewModuleConfig().WithArgs("python", "-c", code)
	if b.interpreter.IsBundle() {
		dir := filepath.Join(b.dir, "python")
		bundle := must(zip.NewReader(bytes.NewReader(wasm), int64(len(wasm))))
		check(os.CopyFS(dir, bundle))
		wasm = must(os.ReadFile(filepath.Join(dir, "python.wasm")))
		config = config.WithFSConfig(wazero.NewFSConfig().WithDirMount(dir, "/python")).WithEnv("PYTHONHOME", "/python")
	}

	r := wazero.NewRuntimeWithConfig(b.ctx, wazero.NewRuntimeConfig().WithDebugInfoEnabled(false))
	wasi_snapshot_preview1.MustInstantiate(b.ctx, r)
	compiled := must(r.CompileModule(b.ctx, wasm))

	start := func() time.Duration {
		var out bytes.Buffer
		began := time.Now()
		module := must(r.InstantiateModule(b.ctx, compiled, config.WithStdout(&out)))
		took := time.Since(began)
		check(module.Close(b.ctx))
		if out.Len() == 0 {
			panic(fmt.Sprint("a fresh interpreter printed nothing for ", code))
		}
		return took
	}
	return start, func() { check(r.Close(b.ctx)) }
}
