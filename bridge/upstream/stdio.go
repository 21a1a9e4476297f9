package upstream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A stdio is a connection to a child process. Unlike go-sdk's own it survives a
// banner or an oversized reply, and gives up on a child that does not read.
type stdio struct {
	*child
	lines    *bufio.Reader
	maxReply int64
	screen   screen
	writing  chan struct{} // held during a write

	mu      sync.Mutex
	waiting map[jsonrpc.ID]*exchange
	banner  string // the first line that was not a message
}

func startStdio(config Config) (*stdio, error) {
	c, err := startChild(config)
	if err != nil {
		return nil, err
	}
	return &stdio{child: c, lines: bufio.NewReaderSize(c.stdout, 64<<10), maxReply: config.MaxReply,
		screen: newScreen(), writing: make(chan struct{}, 1), waiting: map[jsonrpc.ID]*exchange{}}, nil
}

func (s *stdio) Connect(context.Context) (mcp.Connection, error) { return s, nil }

func (s *stdio) SessionID() string { return "" }

func (s *stdio) Close() error {
	s.stop()
	return nil
}

func (s *stdio) diagnose() string {
	diagnosis := s.child.diagnose()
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
	x := s.expect(ctx, message)
	written := make(chan error, 1)
	go func() { // it ends when the child reads or is stopped
		defer func() { <-s.writing }()
		n, err := s.stdin.Write(append(line, '\n'))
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
			s.kill() // it has stopped reading, and half a message blocks all others
		}
		return ctx.Err()
	}
}

// expect registers a request that is about to be written, until its context ends.
func (s *stdio) expect(ctx context.Context, message jsonrpc.Message) *exchange {
	x := exchangeOf(ctx)
	request, ok := message.(*jsonrpc.Request)
	if x == nil || !ok || !request.IsCall() {
		return nil
	}
	x.update(func() { x.request, x.sent = request, true })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting[request.ID] = x
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, request.ID)
	})
	return x
}

func (s *stdio) awaiting(id jsonrpc.ID) *exchange {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting[id]
}

func (s *stdio) Read(context.Context) (jsonrpc.Message, error) {
	for {
		line, whole, err := readLine(s.lines, s.maxReply)
		if err != nil {
			s.noteBanner(line)
			return nil, io.EOF
		}
		if !whole {
			if err := s.refuseLarge(line); err != nil {
				return nil, err
			}
			continue
		}
		switch message, _ := jsonrpc.DecodeMessage(line); message := message.(type) {
		case *jsonrpc.Response:
			return s.awaiting(message.ID).take(message), nil
		case *jsonrpc.Request:
			if admitted := s.screen.admit(message); admitted != nil {
				return admitted, nil
			}
		default:
			s.noteBanner(line)
		}
	}
}

func (s *stdio) noteBanner(line []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.banner == "" {
		s.banner = string(bytes.TrimSpace(line[:min(len(line), 2*tailSize)]))
	}
}

// A reply's id is at its start or its end.
var replyID = regexp.MustCompile(`^\s*\{\s*(?:"jsonrpc":\s*"2.0",\s*)?"id":\s*(\d+)|"id":\s*(\d+)\s*(?:,\s*"jsonrpc":\s*"2.0"\s*)?\}\s*$`)

// refuseLarge fails the call that an oversized line answers or, if that cannot be told, every call.
func (s *stdio) refuseLarge(ends []byte) error {
	if match := replyID.FindSubmatch(ends); match != nil {
		number, _ := strconv.ParseFloat(string(match[1])+string(match[2]), 64)
		id, err := jsonrpc.MakeID(number)
		s.awaiting(id).tooLarge(s.maxReply)
		return err
	}
	return fmt.Errorf("it sent a line of more than %d bytes, which is over the result limit", s.maxReply)
}

// readLine reads to the end of a line. Of one over the limit it keeps only the two ends.
func readLine(r *bufio.Reader, limit int64) (line []byte, whole bool, err error) {
	const end = 128
	for whole = true; ; {
		piece, err := r.ReadSlice('\n')
		line = append(line, piece...)
		if whole = whole && int64(len(line)) <= limit; !whole && len(line) > 2*end {
			line = append(line[:end:end], line[len(line)-end:]...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, whole, err
		}
	}
}
