package openapi

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/drawbridge/drawbridge/bridge/web"
)

var errInvalidURL = errors.New("its URL is not valid")

// A Config says where a service and its description are.
type Config struct {
	// Name is the source's.
	Name string
	// File is the path of the description. If it is empty, Client fetches the description from SpecURL.
	File    string
	SpecURL string
	Client  *web.Client
	// URL is where the description's paths start.
	URL string
	// Headers names those that the owner sets, which are therefore no arguments.
	Headers []string
	// MaxReply bounds the bytes of a call's reply.
	MaxReply int64
}

// A Service has the tools of one description, for all the accounts that call it.
type Service struct {
	Config
	base *url.URL

	// turn is held while the description is loaded, and guards latest.
	turn   *semaphore.Weighted
	latest loaded
}

// A loaded is the last description that was read without a fault.
type loaded struct {
	// tools is nil if there is none.
	tools *toolset
	// askedAt is when the reading or the fetching began.
	askedAt time.Time
	digest  [sha256.Size]byte
	etag    string
}

// New returns a service, and reads nothing.
func New(config Config) *Service {
	base, err := url.Parse(config.URL)
	if err != nil {
		base = &url.URL{} // every request then fails, for want of a host
	}
	return &Service{Config: config, base: base, turn: semaphore.NewWeighted(1)}
}

// Open returns the source that calls the service through a client. It is cheap, and connects to nothing.
func (s *Service) Open(client *web.Client) *Source { return &Source{service: s, client: client} }

// tools returns those of the description as it is now. Callers that wait at the same time share one load, and a
// description that has not changed is not parsed again.
func (s *Service) tools(ctx context.Context) (*toolset, error) {
	wantedAt := time.Now()
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("the description of %s is still being read: %w", s.Name, err)
	}
	defer s.turn.Release(1)
	if s.latest.askedAt.After(wantedAt) {
		return s.latest.tools, nil
	}
	if err := s.load(ctx); err != nil {
		return nil, fmt.Errorf("the description of %s cannot be used: %w", s.Name, err)
	}
	return s.latest.tools, nil
}

// load brings latest up to date. The caller has the turn.
func (s *Service) load(ctx context.Context) error {
	askedAt := time.Now()
	data, etag, err := s.read(ctx)
	if errors.Is(err, errNotModified) {
		s.latest.askedAt = askedAt
		return nil
	}
	if err != nil {
		return err
	}

	next := loaded{tools: s.latest.tools, askedAt: askedAt, digest: sha256.Sum256(data), etag: etag}
	if next.digest != s.latest.digest {
		next.tools, err = toolsOf(ctx, data, s.ownersParameters())
		if err != nil {
			return err
		}
		for i, warning := range next.tools.warnings {
			next.tools.warnings[i] = "in the description of " + s.Name + ", " + warning
		}
	}
	s.latest = next
	return nil
}

func (s *Service) read(ctx context.Context) (data []byte, etag string, err error) {
	if s.File == "" {
		return fetch(ctx, s.Client, s.SpecURL, s.latest.etag)
	}
	data, err = readFile(s.File)
	return data, "", err
}

// ownersParameters returns a test of whether the owner sets a parameter: as a header, or in the query of the URL.
func (s *Service) ownersParameters() func(in, name string) bool {
	var headers, fields []string
	for _, name := range s.Headers {
		headers = append(headers, headerKey(name))
	}
	for name := range s.base.Query() {
		fields = append(fields, fieldKey(name))
	}
	return func(in, name string) bool {
		isHeader := in == inHeader && slices.Contains(headers, headerKey(name))
		isField := in == inQuery && slices.Contains(fields, fieldKey(name))
		return isHeader || isField
	}
}
