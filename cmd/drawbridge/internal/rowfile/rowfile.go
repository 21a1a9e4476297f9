// Package rowfile reads action rows from Arrow that someone else wrote.
//
// A few hundred bytes can make arrow-go exhaust memory or the stack, which no
// recover can catch. So the parsing happens in a child process with a memory cap.
// Each [Read] has a child of its own, so calls may run concurrently.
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

// Read returns the rows of an Arrow file or stream. It runs command with one more argument, and that process must pass
// the argument, its stdin and its stdout to [Child].
func Read(ctx context.Context, command []string, file io.Reader, limits Limits) ([]actions.Row, error) {
	data, err := io.ReadAll(io.LimitReader(file, limits.Bytes+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limits.Bytes {
		return nil, limits.tooLarge()
	}

	parsed, err := parseInChild(ctx, command, data, limits)
	if err != nil {
		return nil, err
	}
	rows := make([]actions.Row, len(parsed))
	for i, r := range parsed {
		rows[i] = actions.Row{Call: actions.Call{Tool: r.Tool, Arguments: []byte(r.Arguments)}, Reason: r.Reason}
	}
	return rows, nil
}

func parseInChild(ctx context.Context, command []string, data []byte, limits Limits) ([]row, error) {
	ctx, cancel := context.WithTimeout(ctx, maxTime)
	defer cancel()
	argument := fmt.Sprint(limits.Rows, " ", limits.Bytes)
	cmd := exec.CommandContext(ctx, command[0], append(command[1:], argument)...)
	cmd.Stdin = bytes.NewReader(data)
	cmd.Env = []string{"GOTRACEBACK=none"}

	out, err := cmd.Output()
	if _, died := errors.AsType[*exec.ExitError](err); died {
		return nil, errors.New("it is not valid Arrow: reading it took more memory or time than any such file needs")
	}
	if err != nil {
		return nil, err
	}

	var reply answer
	if err := json.Unmarshal(out, &reply); err != nil {
		return nil, err
	}
	if reply.Error != "" {
		return nil, errors.New(reply.Error)
	}
	return reply.Rows, nil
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

	rows, err := parse(data, limits)
	if err != nil {
		return json.NewEncoder(out).Encode(answer{Error: err.Error()})
	}
	return json.NewEncoder(out).Encode(answer{Rows: rows})
}

// watchMemory ends the process once it holds more than limit bytes. It is the only cap where the system enforces none.
func watchMemory(limit int64) {
	sample := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	for range time.Tick(2 * time.Millisecond) {
		metrics.Read(sample)
		if sample[0].Value.Uint64() > uint64(limit) {
			os.Exit(1)
		}
	}
}
