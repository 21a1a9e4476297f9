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

// peer takes "native", "pyodide" or "monty".
func (b *bench) peer(name string) *peer {
	dir := filepath.Join(b.dir, "peers")
	if _, err := os.Stat(dir); err != nil {
		check(os.CopyFS(dir, must(fs.Sub(files, "peers"))))
	}
	p := &peer{cmd: exec.Command(*native, "-I", "native.py")}
	if name != "native" {
		if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
			output(exec.Command("npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"))
		}
		p.cmd = exec.Command("node", "peer.js", name)
	}
	p.cmd.Dir, p.cmd.Stderr = dir, os.Stderr
	p.in, p.answers = must(p.cmd.StdinPipe()), json.NewDecoder(bufio.NewReader(must(p.cmd.StdoutPipe())))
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

// fresh starts the same interpreter on plain wazero each time. It is compiled, and its library unpacked, beforehand.
func (b *bench) fresh(code string) (_ side, done func()) {
	wasm, config := must(os.ReadFile(b.interpreter.Path)), wazero.NewModuleConfig().WithArgs("python", "-c", code)
	if b.interpreter.IsBundle() {
		dir := filepath.Join(b.dir, "python")
		check(os.CopyFS(dir, must(zip.NewReader(bytes.NewReader(wasm), int64(len(wasm))))))
		wasm, config = must(os.ReadFile(filepath.Join(dir, "python.wasm"))), config.WithFSConfig(wazero.NewFSConfig().WithDirMount(dir, "/python")).WithEnv("PYTHONHOME", "/python")
	}
	r := wazero.NewRuntimeWithConfig(b.ctx, wazero.NewRuntimeConfig().WithDebugInfoEnabled(false))
	wasi_snapshot_preview1.MustInstantiate(b.ctx, r)
	compiled := must(r.CompileModule(b.ctx, wasm))
	return func() time.Duration {
		var out bytes.Buffer
		began := time.Now()
		module := must(r.InstantiateModule(b.ctx, compiled, config.WithStdout(&out)))
		took := time.Since(began)
		if check(module.Close(b.ctx)); out.Len() == 0 {
			panic(fmt.Sprint("a fresh interpreter printed nothing for ", code))
		}
		return took
	}, func() { check(r.Close(b.ctx)) }
}
