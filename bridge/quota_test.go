package bridge

import (
	"strconv"
	"testing"
)

func TestManyNamesDoNotRefillABucket(t *testing.T) {
	var rates Rates
	if !rates.Allow("spent", 1) {
		t.Fatal("the first event is refused")
	}
	for i := range 30_000 {
		rates.Allow(strconv.Itoa(i), 60)
	}
	if rates.Allow("spent", 1) {
		t.Error("the bucket was refilled")
	}
}
