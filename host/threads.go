package host

import "context"

// Threads lists at most so many of the session's threads, the latest used first. A limit of 0 means all.
func (s *Session) Threads(ctx context.Context, limit int) ([]Thread, error) {
	return s.parts.Threads.List(ctx, s.actor, limit)
}

// Thread returns a thread with its files.
func (s *Session) Thread(ctx context.Context, name string) (*ThreadContents, error) {
	return s.parts.Threads.Get(ctx, s.actor, name)
}

// DeleteThread removes a thread that no run has, with its files.
func (s *Session) DeleteThread(ctx context.Context, name string) error {
	return s.parts.Threads.Delete(ctx, s.actor, name)
}

// ReadFile returns a file of a thread, as its last finished script left it.
func (s *Session) ReadFile(ctx context.Context, thread, path string) ([]byte, error) {
	return s.parts.Threads.ReadFile(ctx, s.actor, thread, path)
}

// WriteFile puts a file into a thread that no run has. It makes the thread if need be.
func (s *Session) WriteFile(ctx context.Context, thread, path string, data []byte) (FileInfo, error) {
	return s.parts.Threads.WriteFile(ctx, s.actor, thread, path, data)
}
