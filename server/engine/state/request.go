package state

import (
	"context"
	"fmt"
	"strings"

	"squadwatch/server/agent/loop"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/textutil"
)

// MaxTitleLength is the length in characters of a generated title.
const MaxTitleLength = 80

// StartRunParams describes a run to start. Only Prompt is required.
type StartRunParams struct {
	Prompt, Squad, Title string
	// SessionID is the session to continue. If empty, a session is created in Project.
	SessionID, Project string
	// Zero fields of Limits default to the server's limits.
	Limits Limits
	// IdempotencyKey, if set, makes a repeated call return the first call's run.
	IdempotencyKey string
}

// ReadRequest returns the decrypted request and the limits of runID.
func (m *Machine) ReadRequest(ctx context.Context, runID string) (Request, Limits, error) {
	execution, err := m.Repository.GetExecution(ctx, runID)
	if err != nil {
		return Request{}, Limits{}, err
	}
	request, err := m.Encryptor.DecryptJSON[Request](execution.EncryptedRequest)
	return request, execution.Limits, err
}

// CheckText returns an error that names description if text is blank or longer than limit bytes.
func CheckText(description, text string, limit int) error {
	switch {
	case strings.TrimSpace(text) == "":
		return apperror.New(errorcode.Invalid, "the %s is empty", description)
	case len(text) > limit:
		return apperror.New(errorcode.LimitExceeded, "the %s is %d bytes long; the limit is %d", description, len(text), limit)
	}
	return nil
}

// TruncateForModel truncates text to size bytes, and appends a truncation notice for the model.
func TruncateForModel(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return fmt.Sprintf("%s\n[Cut here; the whole text has %d bytes.]", event.TruncateEnd(text, size), len(text))
}

// BuildPreview redacts text and then truncates it to length characters. A truncated secret would not be recognised.
func (m *Machine) BuildPreview(text string, length int) string {
	return textutil.FormatPreview(m.Recorder.Redact(text), length)
}

// A Request is a run's verbatim prompt, with the context from its session.
type Request struct {
	Prompt string `json:"Task"`
	// EarlierExchanges is the conversation that precedes Prompt, oldest first.
	EarlierExchanges []loop.Exchange `json:"Earlier"`
	// PreviousRunID is the id of the run whose answer Prompt follows up, or empty.
	PreviousRunID string `json:"Follows"`
	// UserMessages are the session's texts that users wrote, as opposed to models.
	UserMessages []string `json:"Said"`
	// Files lists the run's initial files, and may be truncated.
	Files []string `json:"Files"`
}
