//go:build !linux

package region

import "errors"

// No image is shared here, since only Linux tells a process which of its pages it has written to.
type shared struct{}

func share([]byte) *shared { return nil }

func (*shared) place(*Region) error      { return errors.ErrUnsupported }
func (*shared) reset(*Region, int) error { return errors.ErrUnsupported }
func (*shared) close()                   {}
