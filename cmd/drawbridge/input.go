package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/drawbridge/drawbridge/host/config"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// answers reads all that a person types, so that no line is lost between two questions.
var answers = bufio.NewReader(os.Stdin)

// ask asks a question at the terminal. hasEnded says that the input ended before a whole line.
func ask(ctx context.Context, question string) (answer string, hasEnded bool, err error) {
	fmt.Fprint(os.Stderr, question)
	lines := make(chan string, 1)
	go func() {
		line, _ := answers.ReadString('\n') // after an error it has no line break
		lines <- line
	}()
	select {
	case line := <-lines:
		return strings.TrimSpace(line), !strings.HasSuffix(line, "\n"), nil
	case <-ctx.Done():
		return "", false, context.Cause(ctx)
	}
}

// confirm asks a question at the terminal. Anything but yes is no.
func confirm(ctx context.Context, question string) (bool, error) {
	answer, _, err := ask(ctx, question+" [y/N] ")
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"), err
}

// openInput opens a file, or stdin for "-".
func openInput(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, invalidf("%w", err)
	}
	return file, nil
}

// readText reads a file, or stdin for "-", in the encoding that its byte order mark gives, if it has one. It stops one
// byte past limit, so that the host sees that the text is too long and can name the limit.
func readText(path string, limit config.Size) ([]byte, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	return io.ReadAll(io.LimitReader(decoded, int64(limit)+1))
}
