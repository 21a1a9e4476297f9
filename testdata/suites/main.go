// Command suites runs the files of tests that stdin names, given a bundle and the folder that run.sh has prepared.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/sandbox"
)

var limits = sandbox.Limits{CPU: 5 * time.Minute, Wall: time.Hour, Memory: 2 << 30, Output: 1 << 20, Files: 1 << 30, Result: 1 << 20}

// A world has no tools, and its clock skips each sleep.
type world struct{ slept time.Duration }

var began = time.Now()

func (w *world) Now() (wall, monotonic int64, _ error) {
	return time.Now().Add(w.slept).UnixNano(), int64(time.Since(began) + w.slept), nil
}

func (w *world) Sleep(_ context.Context, _ *sandbox.Meter, d time.Duration) error {
	w.slept += d
	return nil
}

func (*world) Call(context.Context, sandbox.Progress, []guest.Call) ([]guest.Answer, error) {
	return nil, errors.ErrUnsupported
}

type counts struct{ Passed, Failed, Skipped int }

// run returns a file's counts and failures, or why it did not reach its end.
func run(s *sandbox.Sandbox, file string) (c counts, failures string, _ error) {
	job := sandbox.Job{Code: fmt.Sprintf("import suite; suite.run(%q)", file), Limits: limits, World: &world{}}
	result, err := s.Run(context.Background(), job)
	if err == nil && result.Exit.How != guest.Returned {
		err = errors.New(result.Exit.Message)
	}
	if err == nil {
		err = json.Unmarshal(result.Exit.Result, &c)
	}
	return c, result.Stderr.String(), err
}

func main() {
	files, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	libraries := sandbox.Libraries{Folders: os.Args[2:]}
	if strings.HasPrefix(string(files), "suites/") {
		libraries.Preload = []string{"pytest", "hypothesis"}
	}
	s, err := sandbox.Open(context.Background(), sandbox.Options{Python: os.Args[1], Libraries: libraries})
	if err != nil {
		log.Fatal(err)
	}

	var mu sync.Mutex
	var total counts
	var unfinished []string
	var running errgroup.Group
	running.SetLimit(runtime.NumCPU())
	for file := range strings.FieldsSeq(string(files)) {
		running.Go(func() error {
			c, failures, err := run(s, file)
			mu.Lock()
			defer mu.Unlock()
			fmt.Printf("%s: %+v\n%s", file, c, failures)
			if err != nil {
				fmt.Println("  it did not finish:", err)
				unfinished = append(unfinished, file)
			}
			total = counts{total.Passed + c.Passed, total.Failed + c.Failed, total.Skipped + c.Skipped}
			return nil
		})
	}
	_ = running.Wait() // none fails
	share := 100 * float64(total.Passed) / float64(total.Passed+total.Failed)
	fmt.Printf("%+v, so %.2f%% of those that ran pass. These files did not finish: %v\n", total, share, unfinished)
}
