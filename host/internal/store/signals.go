package store

import (
	"hash/crc32"
	"sync"
)

// Topics of signals, besides the id of each run.
const (
	// TopicReady is for a run that may have become ready for a host.
	TopicReady = "ready"
	// TopicInbox is for a change to the actions that are open.
	TopicInbox = "inbox"
	// TopicCancel, followed by the id of a run, is for a run that its host must stop.
	TopicCancel = "cancel:"
)

// signals wake those who wait for a topic. Topics share a fixed number of channels, so a paused run costs none.
type signals struct {
	mu      sync.Mutex
	waiting [1024]chan struct{}
}

func (s *signals) channel(topic string) *chan struct{} {
	hash := crc32.ChecksumIEEE([]byte(topic))
	return &s.waiting[hash%uint32(len(s.waiting))]
}

// Changes returns a channel that closes at the topic's next signal, or sooner.
func (s *signals) Changes(topic string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.channel(topic)
	if *c == nil {
		*c = make(chan struct{})
	}
	return *c
}

// Signal wakes this process's waiters.
func (s *signals) Signal(topics ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, topic := range topics {
		wake(s.channel(topic))
	}
}

func (s *signals) signalAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.waiting {
		wake(&s.waiting[i])
	}
}

func wake(c *chan struct{}) {
	if *c != nil {
		close(*c)
		*c = nil
	}
}
