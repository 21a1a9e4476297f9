//go:build !linux

package region

// Dense is advice that only Linux takes.
func (*Region) Dense(int) {}
