package host

// A share counts who holds the places of something that callers compete for.
type share struct {
	total    int
	byCaller map[string]int
}

// fits reports whether a caller may take one more of so many places. Where several
// callers compete, the last quarter is kept for those who have next to none.
func (s *share) fits(caller string, places int, competing bool) bool {
	kept := 0
	if competing {
		kept = places / 4
	}
	return s.total < places-kept || s.total < places && s.byCaller[caller] < max(kept/4, 1)
}

func (s *share) add(caller string, n int) {
	if s.byCaller == nil {
		s.byCaller = map[string]int{}
	}
	if s.total, s.byCaller[caller] = s.total+n, s.byCaller[caller]+n; s.byCaller[caller] == 0 {
		delete(s.byCaller, caller)
	}
}
