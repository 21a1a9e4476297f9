// Package hub fetches a model's files from Hugging Face.
//
// It shares the cache and the variables of the hub's own client. A file is in the cache whole or not at all, and any
// number of processes may fetch a model at once.
package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
)

const (
	defaultEndpoint = "https://huggingface.co"
	defaultTimeout  = 30 * time.Second
	lockInterval    = 200 * time.Millisecond
	maxDescription  = 4 << 20
)

var (
	namePattern   = regexp.MustCompile(`^(\w[\w.-]*/\w[\w.-]*)(?:@([0-9a-f]{40}))?$`)
	commitPattern = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// A Model is a repository on the hub.
type Model struct {
	Name string
	// Commit, if empty, is the one that the main branch was at when the cache first had the model.
	Commit string
	// Digests has the SHA-256, in hex, of any files for which that is known.
	Digests map[string]string
}

// Parse reads "OWNER/NAME" or "OWNER/NAME@COMMIT".
func Parse(text string) (_ Model, ok bool) {
	match := namePattern.FindStringSubmatch(text)
	if match == nil {
		return Model{}, false
	}
	return Model{Name: match[1], Commit: match[2]}, true
}

// A Client fetches from one hub into one cache.
type Client struct {
	endpoint, token, cache string
	isOffline              bool
	// timeout is how long the hub may be silent.
	timeout  time.Duration
	progress func(step string)
}

// FromEnvironment returns a client that tells progress of each large download.
func FromEnvironment(progress func(step string)) (*Client, error) {
	cache, err := cacheFolder()
	if err != nil {
		return nil, fmt.Errorf("%w; set HF_HOME to a folder", err)
	}
	c := &Client{
		endpoint:  strings.TrimSuffix(cmp.Or(os.Getenv("HF_ENDPOINT"), defaultEndpoint), "/"),
		token:     strings.TrimSpace(os.Getenv("HF_TOKEN")),
		cache:     cache,
		isOffline: slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv("HF_HUB_OFFLINE"))),
		timeout:   defaultTimeout,
		progress:  progress,
	}
	if seconds, _ := strconv.ParseInt(os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT"), 10, 32); seconds > 0 {
		c.timeout = time.Duration(seconds) * time.Second
	}
	return c, nil
}

// cacheFolder is in ~/.cache by default on every system, as the hub's own client has it.
func cacheFolder() (string, error) {
	if cache := os.Getenv("HF_HUB_CACHE"); cache != "" {
		return cache, nil
	}
	if home := os.Getenv("HF_HOME"); home != "" {
		return filepath.Join(home, "hub"), nil
	}
	if caches := os.Getenv("XDG_CACHE_HOME"); caches != "" {
		return filepath.Join(caches, "huggingface", "hub"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".cache", "huggingface", "hub"), err
}

// Fetch returns a folder that has some files of a model. If the cache has them all, it sends and writes nothing.
func (c *Client) Fetch(ctx context.Context, model Model, files []string) (string, error) {
	root := filepath.Join(c.cache, "models--"+strings.ReplaceAll(model.Name, "/", "--"))
	if model.Commit == "" {
		var err error
		if model.Commit, err = c.mainCommit(ctx, model.Name, filepath.Join(root, "refs", "main")); err != nil {
			return "", err
		}
	}
	folder := filepath.Join(root, "snapshots", model.Commit)
	if len(missing(folder, files)) == 0 {
		return folder, nil
	}

	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", fmt.Errorf("%w; set HF_HOME to a folder that can be written", err)
	}
	lock := flock.New(filepath.Join(root, "drawbridge.lock"), flock.SetPermissions(0o644))
	if isOurs, err := lock.TryLock(); err == nil && !isOurs {
		c.progress("waiting for another process to download " + model.Name)
	}
	if _, err := lock.TryLockContext(ctx, lockInterval); err != nil {
		return "", err
	}
	defer lock.Close()
	for _, file := range missing(folder, files) {
		if err := c.download(ctx, model, file, filepath.Join(folder, file)); err != nil {
			return "", fmt.Errorf("%s: %w", file, err)
		}
	}
	return folder, nil
}

func missing(folder string, files []string) []string {
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		_, err := os.Stat(filepath.Join(folder, file))
		return err == nil
	})
}

// mainCommit returns the commit that a file of the cache names, or asks the hub and writes that file.
func (c *Client) mainCommit(ctx context.Context, name, path string) (string, error) {
	if commit, _ := os.ReadFile(path); commitPattern.Match(commit) {
		return string(commit), nil
	}
	reply, err := c.get(ctx, "/api/models/"+name, 0)
	if err != nil {
		return "", err
	}
	defer reply.Close()
	var description struct{ SHA string }
	err = json.NewDecoder(io.LimitReader(reply, maxDescription)).Decode(&description)
	if err != nil || !commitPattern.MatchString(description.SHA) {
		return "", errors.New("the hub's answer names no commit")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	return description.SHA, atomic.WriteFile(path, strings.NewReader(description.SHA))
}
