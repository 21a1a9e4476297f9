package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxMessage bounds one line from the client.
const maxMessage = 64 << 20

// ServeStdio serves one client until it closes in, or ctx ends. Unlike go-sdk's own
// transport it answers a line that is not JSON-RPC, or is too long, and goes on.
func ServeStdio(ctx context.Context, server *mcp.Server, in io.Reader, out io.Writer) error {
	filtered, pipe := io.Pipe()
	replies := &lockedWriter{out: out}
	go func() { pipe.CloseWithError(filter(bufio.NewReader(in), pipe, replies)) }() // a read of stdin cannot be interrupted
	session, err := server.Connect(ctx, &mcp.IOTransport{Reader: filtered, Writer: replies, MaxLineLength: -1}, nil)
	if err != nil {
		return err
	}
	// Ending the input cancels the calls under way, which Close would wait for.
	defer context.AfterFunc(ctx, func() { pipe.Close() })()
	if err := session.Wait(); err != nil && ctx.Err() == nil && !errors.Is(err, io.EOF) && !errors.Is(err, mcp.ErrConnectionClosed) {
		return err
	}
	return nil
}

func filter(in *bufio.Reader, valid, replies io.Writer) error {
	var line []byte
	for {
		piece, more, err := in.ReadLine()
		if err != nil {
			return err
		}
		if len(line) <= maxMessage {
			line = append(line, piece...)
		}
		if more {
			continue
		}
		fault := ""
		if line = bytes.TrimSpace(line); len(line) > maxMessage {
			fault = "a message may be at most 64 MiB"
		} else if _, err := jsonrpc.DecodeMessage(line); err != nil {
			fault = "each line must be one JSON-RPC message"
		}
		switch {
		case len(line) == 0:
		case fault != "":
			_, err = fmt.Fprintf(replies, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`+"\n", jsonrpc.CodeParseError, fault)
		default:
			_, err = valid.Write(append(line, '\n'))
		}
		if line = nil; err != nil {
			return err
		}
	}
}

type lockedWriter struct {
	mu  sync.Mutex
	out io.Writer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.out.Write(p)
}

func (w *lockedWriter) Close() error { return nil }
