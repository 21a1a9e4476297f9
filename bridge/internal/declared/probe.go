package declared

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
)

// A Target is what a tool's calls need to be there: a server or a program. The zero Target cannot be probed.
type Target struct {
	// key is the same for the tools of a source that one probe covers.
	key string
	// failure words what is wrong, given the names of those tools and the probe's error.
	failure string
	probe   func(ctx context.Context) (tool.Health, error)
}

// Endpoint returns the target of a tool that posts to a URL.
func Endpoint(client *web.Client, address string) Target {
	origin := address
	if parsed, err := url.Parse(address); err == nil {
		origin = parsed.Scheme + "://" + parsed.Host
	}
	return Target{
		key:     origin,
		failure: "the endpoint of %s could not be reached: %w",
		probe:   func(ctx context.Context) (tool.Health, error) { return client.Probe(ctx, address) },
	}
}

// Program returns the target of a tool that runs a program in dir, which may be empty.
func Program(name, dir string) Target {
	return Target{
		key:     name,
		failure: "the program of %s cannot be run: %w",
		probe:   func(context.Context) (tool.Health, error) { return tool.Present, findProgram(name, dir) },
	}
}

func findProgram(name, dir string) error {
	if dir != "" {
		if _, err := os.Stat(dir); err != nil {
			return err
		}
		if isRelativePath := !filepath.IsAbs(name) && filepath.Base(name) != name; isRelativePath {
			name = filepath.Join(dir, name)
		}
	}
	_, err := exec.LookPath(name)
	return err
}

// Probe implements [tool.Prober]. It probes each target once, and all at the same time.
func (s Source) Probe(ctx context.Context) (tool.Health, error) {
	byName := func(a, b Tool) int { return strings.Compare(a.Name, b.Name) }
	var targets []Target
	toolsOf := map[string][]string{}
	for _, t := range slices.SortedFunc(slices.Values(s), byName) {
		if t.Target.probe == nil {
			return tool.Unchecked, nil
		}
		if toolsOf[t.Target.key] == nil {
			targets = append(targets, t.Target)
		}
		toolsOf[t.Target.key] = append(toolsOf[t.Target.key], t.Name)
	}

	healths := make([]tool.Health, len(targets))
	failures := make([]error, len(targets))
	var probing sync.WaitGroup
	for i, target := range targets {
		probing.Go(func() {
			var err error
			if healths[i], err = target.probe(ctx); err != nil {
				failures[i] = fmt.Errorf(target.failure, strings.Join(toolsOf[target.key], ", "), err)
			}
		})
	}
	probing.Wait()

	if err := errors.Join(failures...); err != nil {
		return "", err
	}
	if len(healths) == 0 || slices.Contains(healths, tool.Unchecked) {
		return tool.Unchecked, nil
	}
	return healths[0], nil
}
