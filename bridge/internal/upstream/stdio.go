package upstream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/internal/process"
)

const maxBanner = 4096

// A stdio is a connection to a child process. Unlike go-sdk's own it survives a
// banner or an oversized reply, and gives up on a child that does not read.
type stdio struct {
	*router
	child   *process.Child
	lines   *bufio.Reader
	writing chan struct{} // held during a write

	mu     sync.Mutex
	banner string // the first line that was not a message
}

func startStdio(config Config, r *router) (*stdio, error) {
	c, err := process.Start(append([]string{config.Command}, config.Args...), config.Dir, config.Env)
	if err != nil {
		return nil, err
	}
	return &stdio{
		router:  r,
		child:   c,
		lines:   bufio.NewReaderSize(c.Stdout, 64<<10),
		writing: make(chan struct{}, 1),
	}, nil
}

func (s *stdio) Connect(context.Context) (mcp.Connection, error) { return s, nil }

func (s *stdio) SessionID() string { return "" }

func (s *stdio) Close() error {
	s.stop()
	return nil
}

func (s *stdio) stop()             { s.child.Stop() }
func (s *stdio) refusal() *refusal { return nil }
func (s *stdio) broken() bool      { return s.child.Exited() }

func (s *stdio) diagnose() string {
	diagnosis := s.child.Diagnose()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.banner != "" {
		diagnosis += "; it printed this on stdout, which is not MCP: " + s.banner
	}
	return diagnosis
}

func (s *stdio) Write(ctx context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	select {
	case s.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	x, call := s.expect(ctx, message)
	if !x.depart(call) {
		<-s.writing
		return errAbandoned
	}

	written := make(chan error, 1)
	go func() { // it ends when the child reads or is stopped
		defer func() { <-s.writing }()
		n, err := s.child.Stdin.Write(append(line, '\n'))
		if n == 0 {
			x.update(func() { x.sent = false })
		}
		written <- err
	}()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			s.child.Kill() // it has stopped reading, and half a message blocks all others
		}
		return ctx.Err()
	}
}

func (s *stdio) Read(context.Context) (jsonrpc.Message, error) { return s.read(s.receive) }

// receive reads one line, and routes it. An error ends the connection.
func (s *stdio) receive() error {
	line := frame{limit: s.maxReply}
	if err := s.readLine(&line); err != nil {
		s.noteBanner(line.data)
		return io.EOF
	}
	err := s.route(&line)
	if err != nil && !line.isOversized() {
		s.noteBanner(line.data)
		return nil
	}
	return err // an oversized line may have been the reply to any call
}

func (s *stdio) readLine(line *frame) error {
	for {
		piece, err := s.lines.ReadSlice('\n')
		_, _ = line.Write(piece) // only a strict frame fails
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func (s *stdio) noteBanner(line []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.banner == "" {
		s.banner = string(bytes.TrimSpace(line[:min(len(line), maxBanner)]))
	}
}
