package state

import (
	"crypto/cipher"
	"encoding/json/v2"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/jsonutil"
)

// An Encryptor encrypts data that must be stored verbatim, and so cannot be redacted.
type Encryptor struct{ aead cipher.AEAD }

// ErrWrongKey means that a ciphertext was encrypted with another key.
var ErrWrongKey = apperror.New(errorcode.Conflict, "this run's history is encrypted with a key that is no longer in the data directory, so the run cannot be resumed or rerun; start a new run")

// Encrypt returns the authenticated ciphertext of plaintext.
func (e Encryptor) Encrypt(plaintext []byte) []byte {
	return e.aead.Seal(nil, nil, plaintext, nil)
}

// Decrypt returns the plaintext of ciphertext, or ErrWrongKey.
func (e Encryptor) Decrypt(ciphertext []byte) ([]byte, error) {
	plaintext, err := e.aead.Open(nil, nil, ciphertext, nil)
	if err != nil {
		return nil, ErrWrongKey
	}
	return plaintext, nil
}

// NewEncryptor returns an Encryptor that uses aead.
func NewEncryptor(aead cipher.AEAD) Encryptor { return Encryptor{aead} }

// EncryptJSON returns the encrypted JSON of value.
func (e Encryptor) EncryptJSON[T Request | StepSpec](value T) []byte {
	plaintext, _ := json.Marshal(value, jsonutil.Lenient) // These types always marshal.
	return e.Encrypt(plaintext)
}

// DecryptJSON decodes a result of EncryptJSON.
func (e Encryptor) DecryptJSON[T Request | StepSpec](ciphertext []byte) (value T, err error) {
	plaintext, err := e.Decrypt(ciphertext)
	if err == nil {
		err = json.Unmarshal(plaintext, &value, jsonutil.Lenient)
	}
	return value, err
}
