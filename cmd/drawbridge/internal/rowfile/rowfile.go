// Package rowfile reads action rows from Arrow that someone else wrote.
//
// A few hundred bytes can make arrow-go exhaust memory or the stack, which no
// recover can catch. So the parsing happens in a child process with a memory cap.
package rowfile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/drawbridge/drawbridge/actions"
)

const (
	maxTime = 20 * time.Second
	// baseMemory is what the child may use besides a multiple of Limits.Bytes.
	baseMemory = 256 << 20
)

// Limits bound a file.
type Limits struct {
	Rows int
	// Bytes bounds the file itself, and its rows once decompressed.
	Bytes int64
}

// An answer is what the child writes.
type answer struct {
	Rows  []row
	Error string
}

type row struct{ Tool, Arguments, Reason string }

// Read runs command, which must pass one more argument and its stdio to [Child].
func Read(ctx context.Context, command []string, file io.Reader, limits Limits) ([]actions.Row, error) {
	data, err := io.ReadAll(io.LimitReader(file, limits.Bytes+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limits.Bytes {
		return nil, limits.tooLarge()
	}
	ctx, cancel := context.WithTimeout(ctx, maxTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], append(command[1:], fmt.Sprint(limits.Rows, " ", limits.Bytes))...)
	cmd.Stdin, cmd.Env = bytes.NewReader(data), []string{"GOTRACEBACK=none"}
	out, err := cmd.Output()
	var a answer
	if _, died := errors.AsType[*exec.ExitError](err); died {
		return nil, errors.New("it is not valid Arrow: reading it took more memory or time than any such file needs")
	} else if err != nil {
		return nil, err
	} else if err := json.Unmarshal(out, &a); err != nil {
		return nil, err
	}
	if a.Error != "" {
		return nil, errors.New(a.Error)
	}
	rows := make([]actions.Row, len(a.Rows))
	for i, r := range a.Rows {
		rows[i] = actions.Row{Call: actions.Call{Tool: r.Tool, Arguments: []byte(r.Arguments)}, Reason: r.Reason}
	}
	return rows, nil
}

func (l Limits) tooLarge() error {
	return fmt.Errorf("it is larger than the journal limit (%s)", humanize.IBytes(uint64(l.Bytes)))
}

// Child caps this process's memory, and answers [Read].
func Child(argument string, in io.Reader, out io.Writer) error {
	var limits Limits
	if _, err := fmt.Sscan(argument, &limits.Rows, &limits.Bytes); err != nil {
		return err
	}
	data, err := io.ReadAll(in)
	if err != nil {
		return err
	}
	memory := baseMemory + 6*limits.Bytes
	debug.SetMaxStack(16 << 20)
	debug.SetMemoryLimit(memory / 2)
	if err := capAddressSpace(memory); err != nil {
		return err
	}
	go watchMemory(memory)
	var a answer
	if a.Rows, err = parse(data, limits); err != nil {
		a = answer{Error: err.Error()}
	}
	return json.NewEncoder(out).Encode(a)
}

// watchMemory is the cap where the system enforces none.
func watchMemory(limit int64) {
	sample := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	for range time.Tick(2 * time.Millisecond) {
		if metrics.Read(sample); sample[0].Value.Uint64() > uint64(limit) {
			os.Exit(1)
		}
	}
}
