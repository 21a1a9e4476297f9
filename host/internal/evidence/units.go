package evidence

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/host/config"
)

// These are times in milliseconds.
const (
	second = 1000
	minute = 60 * second
	hour   = 60 * minute
)

// A unit says how a limit's values are written, and which of them are round.
type unit struct {
	format func(int64) string
	// roundValues are in ascending order.
	roundValues []int64
}

var (
	milliseconds = unit{
		format: formatMilliseconds,
		roundValues: slices.Concat(
			decades(4),
			multiples(second, 10, 30),
			multiples(minute, 1, 2, 5, 10, 30),
			multiples(hour, 1, 2, 4, 8, 24, 48, 168, 720),
		),
	}
	bytes  = unit{format: formatBytes, roundValues: doublings(64, 4<<30)}
	number = unit{format: formatNumber, roundValues: decades(9)}
)

// formatMilliseconds writes a time of a minute or more in whole seconds, and without a trailing 0s or 0m.
func formatMilliseconds(n int64) string {
	duration := time.Duration(n) * time.Millisecond
	if duration < time.Minute {
		return duration.String()
	}
	text := duration.Round(time.Second).String()
	text = strings.Replace(text, "m0s", "m", 1)
	return strings.Replace(text, "h0m", "h", 1)
}

func formatBytes(n int64) string { return strings.Replace(config.Size(n).String(), ".0 ", " ", 1) }

func formatNumber(n int64) string { return strconv.FormatInt(n, 10) }

func multiples(base int64, factors ...int64) (values []int64) {
	for _, factor := range factors {
		values = append(values, base*factor)
	}
	return values
}

// decades returns 1, 2, 5, 10, 20, 50 and so on, for so many powers of ten.
func decades(count int) (values []int64) {
	power := int64(1)
	for range count {
		values = append(values, multiples(power, 1, 2, 5)...)
		power *= 10
	}
	return values
}

func doublings(from, to int64) (values []int64) {
	for n := from; n <= to; n *= 2 {
		values = append(values, n)
	}
	return values
}

// roundIndex returns the index of the first round value that is at least n, or else of the last.
func (u unit) roundIndex(n int64) int {
	i, _ := slices.BinarySearch(u.roundValues, n)
	return min(i, len(u.roundValues)-1)
}

func (u unit) amount(n int64) Amount { return Amount{Value: n, Text: u.format(n)} }
