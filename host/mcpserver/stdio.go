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
	// A read of stdin cannot be interrupted, so nothing waits for this goroutine.
	go func() { pipe.CloseWithError(filter(bufio.NewReader(in), pipe, replies)) }()
	session, err := server.Connect(ctx, &mcp.IOTransport{Reader: filtered, Writer: replies, MaxLineLength: -1}, nil)
	if err != nil {
		return err
	}
	// Ending the input cancels the calls under way, which Close would wait for.
	defer context.AfterFunc(ctx, func() { pipe.Close() })()
	err = session.Wait()
	hasClientLeft := errors.Is(err, io.EOF) || errors.Is(err, mcp.ErrConnectionClosed)
	if hasClientLeft || ctx.Err() != nil {
		return nil
	}
	return err
}

// filter passes on each line that is one JSON-RPC message, and answers any other with a parse error.
func filter(in *bufio.Reader, valid, replies io.Writer) error {
	for {
		line, err := readLine(in)
		if err != nil {
			return err
		}
		if len(line) == 0 {
			continue
		}
		if fault := faultOf(line); fault != "" {
			const reply = `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}` + "\n"
			_, err = fmt.Fprintf(replies, reply, jsonrpc.CodeParseError, fault)
		} else {
			_, err = valid.Write(append(line, '\n'))
		}
		if err != nil {
			return err
		}
	}
}

// readLine reads a whole line, and trims it. Of one that is too long, it keeps only enough to tell so.
func readLine(in *bufio.Reader) ([]byte, error) {
	var line []byte
	for {
		piece, hasMore, err := in.ReadLine()
		if err != nil {
			return nil, err
		}
		if len(line) <= maxMessage {
			line = append(line, piece...)
		}
		if !hasMore {
			return bytes.TrimSpace(line), nil
		}
	}
}

func faultOf(line []byte) string {
	if len(line) > maxMessage {
		return "a message may be at most 64 MiB"
	}
	if _, err := jsonrpc.DecodeMessage(line); err != nil {
		return "each line must be one JSON-RPC message"
	}
	return ""
}

// A lockedWriter keeps the filter's replies and the server's apart.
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
