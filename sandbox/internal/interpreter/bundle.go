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
	// Packages has the version of each package that scripts are told of, by the name that imports it.
	Packages map[string]string `json:"packages"`
}

// A Bundle is a zip file. Format 1 has bundle.json, NOTICES, python.wasm, and the standard library under lib. In
// format 2, lib has packages too, and the interpreter may have 64-bit pointers.
type Bundle struct {
	*zip.ReadCloser
	Manifest
	// Digest covers the name, size and checksum of each file, so no file is read to compute it.
	Digest string
}

// OpenBundle opens a bundle and reads its manifest. The caller must close it.
func OpenBundle(path string) (*Bundle, error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil, fmt.Errorf("%s is not a Python bundle: %w", path, err)
	}
	manifest, err := readManifest(archive)
	if err != nil {
		archive.Close()
		return nil, fmt.Errorf("%s is not a Python bundle: %w", path, err)
	}

	hash := sha256.New()
	for _, f := range archive.File {
		fmt.Fprintln(hash, f.Name, f.UncompressedSize64, f.CRC32)
	}
	return &Bundle{ReadCloser: archive, Manifest: manifest, Digest: fmt.Sprintf("%x", hash.Sum(nil))}, nil
}

func readManifest(archive fs.FS) (Manifest, error) {
	data, err := fs.ReadFile(archive, "bundle.json")
	if err != nil {
		return Manifest{}, err
	}
	var manifest Manifest
	if err := json.Unmarshal(data, &manifest); err != nil {
		return Manifest{}, err
	}
	if manifest.Format != 1 && manifest.Format != 2 {
		return Manifest{}, fmt.Errorf("it has format %d, which needs another release of Drawbridge", manifest.Format)
	}
	return manifest, nil
}

// Verify reads every file, which checks it against its checksum.
func (b *Bundle) Verify() error {
	for _, f := range b.File {
		if err := readToEnd(f); err != nil {
			return fmt.Errorf("its file %.100q is damaged: %w", f.Name, err)
		}
	}
	return nil
}

func readToEnd(f *zip.File) error {
	file, err := f.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(io.Discard, file)
	return err
}
