package interpreter

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
)

// A Manifest is a bundle's bundle.json.
type Manifest struct {
	Format  int    `json:"format"`
	Version string `json:"version"`
	Flags   string `json:"flags"`
}

// A Bundle is a zip file. Format 1 has bundle.json, NOTICES, python.wasm, and the standard library under lib.
type Bundle struct {
	*zip.ReadCloser
	Manifest
	// Digest covers the name, size and checksum of each file, so it takes no reading of them.
	Digest string
}

// OpenBundle returns one that must be closed.
func OpenBundle(path string) (*Bundle, error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil, fmt.Errorf("%s is not a Python bundle: %w", path, err)
	}
	b, hash := &Bundle{ReadCloser: archive}, sha256.New()
	for _, f := range archive.File {
		fmt.Fprintln(hash, f.Name, f.UncompressedSize64, f.CRC32)
	}
	b.Digest = fmt.Sprintf("%x", hash.Sum(nil))
	manifest, err := fs.ReadFile(archive, "bundle.json")
	if err == nil {
		err = json.Unmarshal(manifest, &b.Manifest)
	}
	if err == nil && b.Format != 1 {
		err = fmt.Errorf("it has format %d, which needs another release of Drawbridge", b.Format)
	}
	if err != nil {
		archive.Close()
		return nil, fmt.Errorf("%s is not a Python bundle: %w", path, err)
	}
	return b, nil
}

// Verify reads every file, which checks it against its checksum.
func (b *Bundle) Verify() error {
	for _, f := range b.File {
		file, err := f.Open()
		if err == nil {
			_, err = io.Copy(io.Discard, file)
			file.Close()
		}
		if err != nil {
			return fmt.Errorf("its file %.100q is damaged: %w", f.Name, err)
		}
	}
	return nil
}
