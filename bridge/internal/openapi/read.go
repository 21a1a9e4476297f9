package openapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
)

const (
	maxSize = 32 << 20
	// watchInterval is how often a file is looked at for a change.
	watchInterval = time.Second
)

var (
	errNotModified = errors.New("the description has not changed")
	errTooLarge    = errors.New("it is over 32 MiB; use a form of it that keeps its $refs, or split it")
)

func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular(): // to open a pipe could take for ever
		return nil, fmt.Errorf("%s is not a file", path)
	case info.Size() > maxSize:
		return nil, errTooLarge
	}
	return os.ReadFile(path)
}

// fetch returns a description and its ETag, or errNotModified if it still has the one that is given.
func fetch(ctx context.Context, client *web.Client, address, knownETag string) (data []byte, etag string, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, "", errInvalidURL
	}
	request.Header.Set("Accept", "application/json, application/yaml;q=0.9, */*;q=0.5")
	if knownETag != "" {
		request.Header.Set("If-None-Match", knownETag)
	}
	response, err := client.Do(request, true)
	if err != nil {
		return nil, "", fmt.Errorf("it could not be fetched: %w", err)
	}
	defer response.Body.Close()

	switch {
	case response.StatusCode == http.StatusNotModified && knownETag != "":
		return nil, "", errNotModified
	case response.StatusCode != http.StatusOK:
		return nil, "", refusalOf(response)
	case response.ContentLength > maxSize:
		return nil, "", errTooLarge
	}
	data, err = io.ReadAll(io.LimitReader(response.Body, maxSize+1))
	switch {
	case err != nil:
		return nil, "", fmt.Errorf("it was cut short: %w", err)
	case len(data) > maxSize:
		return nil, "", errTooLarge
	}
	return data, response.Header.Get("ETag"), nil
}

// refusalOf says why a server gave no description.
func refusalOf(response *http.Response) error {
	if target, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		target.User = nil // a relative address inherits the owner's password
		return fmt.Errorf("its server answered HTTP %d, and redirects are not followed; "+
			"if you trust that address, write `spec: %.2000s` in the config", response.StatusCode, target)
	}
	if web.MeansNotReady(response.StatusCode) {
		return fmt.Errorf("its server answered HTTP %d: %w", response.StatusCode, tool.ErrCold)
	}
	return fmt.Errorf("its server answered HTTP %.100s", response.Status)
}

// A stamp changes when its file does. That of a missing file is zero.
type stamp struct{ size, modified int64 }

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{size: info.Size(), modified: info.ModTime().UnixNano()}
}

// watchFile calls changed each time that a file gets another stamp, until ctx ends.
func watchFile(ctx context.Context, path string, before stamp, changed func()) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if now := stampOf(path); now != before {
			before = now
			changed()
		}
	}
}
