package datadir

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
)

const keyFile = "key"

// A KeyRegistry stores a ciphertext that identifies the key of a database's encrypted data.
type KeyRegistry interface {
	// UpdateKeyCheck stores the result of update, under a lock. keyCheck is nil if the database has no encrypted data.
	UpdateKeyCheck(ctx context.Context, update func(keyCheck []byte) ([]byte, error)) error
}

// NewCipher returns the cipher that encrypts with d.Key.
func (d *Dir) NewCipher() (cipher.AEAD, error) {
	block, err := aes.NewCipher(d.Key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// VerifyKey returns an error if the database has encrypted data that the key file does not decrypt, unless
// abandonedKeyID is the ID that this error gives. Otherwise it sets d.Key, and generates the key if there is none.
func (d *Dir) VerifyKey(ctx context.Context, database KeyRegistry, abandonedKeyID string) error {
	return database.UpdateKeyCheck(ctx, func(keyCheck []byte) ([]byte, error) {
		// Another node may have generated the key since Open.
		if err := d.loadKey(); err != nil {
			return nil, err
		}
		if keyCheck != nil && !d.canDecrypt(keyCheck) {
			keyID := fmt.Sprintf("%.6x", sha256.Sum256(keyCheck))
			if abandonedKeyID != keyID {
				return nil, d.newKeyError(keyID)
			}
			slog.Warn("abandoned the previous key: runs encrypted with it cannot be resumed or rerun", "keyId", keyID)
		}
		if err := d.ensureKey(); err != nil {
			return nil, err
		}
		aead, err := d.NewCipher()
		if err != nil {
			return nil, err
		}
		return aead.Seal(nil, nil, nil, nil), nil
	})
}

func (d *Dir) newKeyError(keyID string) error {
	state := "is missing or empty"
	if d.Key != nil {
		state = "contains a different key"
	}
	return fmt.Errorf("the database has encrypted data, but %s %s: restore that file from a backup. If the key is lost, "+
		"run `squadwatch serve` once with --abandon-key %s; existing runs then keep their logs and files, but cannot be resumed or rerun",
		filepath.Join(d.Path, keyFile), state, keyID)
}

func (d *Dir) canDecrypt(ciphertext []byte) bool {
	aead, err := d.NewCipher()
	if err == nil {
		_, err = aead.Open(nil, nil, ciphertext, nil)
	}
	return err == nil
}

// loadKey sets d.Key from the key file, or to nil if that is missing or empty.
func (d *Dir) loadKey() error {
	text, err := os.ReadFile(filepath.Join(d.Path, keyFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot use %s as the data directory: %w", d.Path, err)
	}
	d.Key = nil
	if seed := strings.TrimSpace(string(text)); seed != "" {
		key := sha256.Sum256([]byte(seed))
		d.Key = key[:]
	}
	return nil
}

// ensureKey replaces a missing or empty key file. The caller must hold the KeyRegistry's lock.
func (d *Dir) ensureKey() error {
	if d.Key != nil {
		return nil
	}
	if err := os.Remove(filepath.Join(d.Path, keyFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := d.createKeyFile(); err != nil {
		return err
	}
	return d.loadKey()
}

// createKeyFile writes a random key, unless the key file exists.
func (d *Dir) createKeyFile() error {
	if err := createFileAtomically(filepath.Join(d.Path, keyFile), rand.Text()+rand.Text()+"\n"); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("cannot use %s as the data directory: %w", d.Path, err)
	}
	return nil
}
