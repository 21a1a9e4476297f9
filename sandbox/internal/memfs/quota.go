package memfs

// MaxOpen is how many files a guest may hold open.
const MaxOpen = 512

// A Quota bounds what one guest's file systems hold.
type Quota struct {
	// Limit is the most bytes that files may take.
	Limit int64
	// Peak is the most that they have taken.
	Peak int64
	// Full and Crowded stop the guest when it passes Limit or MaxOpen. They must not return.
	Full, Crowded func()

	// Writers counts the files that are open for writing.
	Writers int
	// Synced is the file that was last synced.
	Synced *Descriptor

	used   int64
	opened int
}

// grow counts more bytes, or fewer.
func (q *Quota) grow(bytes int64) {
	if bytes > 0 && bytes > q.Limit-q.used {
		q.Full()
	}
	q.used += bytes
	q.Peak = max(q.Peak, q.used)
}

func (q *Quota) open() {
	q.opened++
	if q.opened > MaxOpen {
		q.Crowded()
	}
}

func (q *Quota) close() { q.opened-- }
