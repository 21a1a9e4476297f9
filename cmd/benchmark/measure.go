package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A side does its work once, and says how long the part that counts took.
type side func() time.Duration

func timed(work func()) side {
	return func() time.Duration {
		began := time.Now()
		work()
		return time.Since(began)
	}
}

// nanoseconds reads a duration that a program has printed.
func nanoseconds(printed string) time.Duration {
	return time.Duration(must(strconv.Atoi(strings.TrimSpace(printed))))
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// burst is the median of n in a row, for work that is too short to time alone.
func (s side) burst(n int) side {
	return func() time.Duration {
		times := make([]time.Duration, n)
		for i := range times {
			times[i] = s()
		}
		return median(times)
	}
}

// compare returns each side's median, after a round that warms them up.
func compare(rounds int, sides ...side) []time.Duration {
	times := make([][]time.Duration, len(sides))
	for range rounds + 1 {
		for i, s := range sides {
			times[i] = append(times[i], s())
			time.Sleep(20 * time.Millisecond) // for what it has left to do in the background
		}
	}
	medians := make([]time.Duration, len(sides))
	for i := range sides {
		medians[i] = median(times[i][1:])
	}
	return medians
}

// brief rounds a duration to three digits.
func brief(d time.Duration) string {
	unit := time.Nanosecond
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}

func ratio(ours, theirs float64) string {
	if ours <= theirs {
		return fmt.Sprintf("%.3g times faster", theirs/ours)
	}
	return fmt.Sprintf("%.3g times as long", ours/theirs)
}

// row prints one comparison. A peer's time of zero means that it cannot do the work.
func row(work string, ours time.Duration, peer string, theirs time.Duration) {
	if theirs == 0 {
		fmt.Printf("| %s | %s | %s | cannot run it | |\n", work, brief(ours), peer)
		return
	}
	verdict := ratio(float64(ours), float64(theirs))
	fmt.Printf("| %s | %s | %s | %s | %s |\n", work, brief(ours), peer, brief(theirs), verdict)
}
