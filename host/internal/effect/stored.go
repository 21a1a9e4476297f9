package effect

import (
	"github.com/vmihailenco/msgpack/v5"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// Stored returns an effect and its basis as the store keeps them.
func Stored(shown *actions.Effect, basis Basis) store.Effect {
	stored := store.Effect{Shown: shown}
	if basis != nil {
		stored.Basis, _ = msgpack.Marshal(basis) // strings and numbers cannot fail
	}
	return stored
}

// DecodeBasis returns nil for a basis that cannot be read, which costs only its effect.
func DecodeBasis(data []byte) (basis Basis) {
	if msgpack.Unmarshal(data, &basis) != nil {
		return nil
	}
	return basis
}
