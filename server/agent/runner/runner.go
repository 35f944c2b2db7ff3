// Package runner defines the runner protocol and implements its server.
package runner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"squadwatch/server/agent/loop"
	"squadwatch/server/agent/tools/files"
	"squadwatch/server/agent/tools/shell"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/redact"
	"squadwatch/server/workspace"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
)

// maxConcurrentSteps limits the steps that a runner executes concurrently. Further requests block.
const maxConcurrentSteps = 16

// A Runner serves the runner protocol. Each request runs in its own temporary directory.
type Runner struct {
	Token   string
	Backend loop.Backend
	// Shell, if set, provides the shell tools to requests that name them.
	Shell *shell.Manager
	// Unattended approves every call that requires approval. If it is false, such calls are denied.
	Unattended bool
	// Redactor masks the runner's own keys, which its caller does not know.
	Redactor *redact.Redactor
}

// Handler returns the runner's routes.
func (rn *Runner) Handler() http.Handler {
	slots := make(chan struct{}, maxConcurrentSteps)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	for path, serve := range map[string]func(context.Context, http.ResponseWriter, *Request){RunPath: rn.serveResult, StreamPath: rn.serveStream} {
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
			stepRequest, err := rn.parseRequest(w, r)
			if err != nil {
				apperror.WriteResponse(w, r, err)
				return
			}
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
				serve(r.Context(), w, stepRequest)
			case <-r.Context().Done():
			}
		})
	}
	return mux
}

func (rn *Runner) parseRequest(w http.ResponseWriter, r *http.Request) (*Request, error) {
	actual, expected := sha256.Sum256([]byte(r.Header.Get("Authorization"))), sha256.Sum256([]byte("Bearer "+rn.Token))
	if subtle.ConstantTimeCompare(actual[:], expected[:]) != 1 {
		return nil, apperror.New(errorcode.Unauthenticated, "send the runner's token as `Authorization: Bearer TOKEN`")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, apperror.New(errorcode.LimitExceeded, "the request is larger than the limit of %d MB", MaxRequestBytes>>20)
	}
	var stepRequest Request
	if err == nil {
		err = json.Unmarshal(body, &stepRequest, jsonutil.Lenient)
	}
	if err == nil {
		stepRequest.Role, stepRequest.StepID = cmp.Or(stepRequest.Role, "agent"), cmp.Or(stepRequest.StepID, "main")
		err = stepRequest.validate()
	}
	if err != nil {
		return nil, apperror.New(errorcode.Invalid, "the request is not valid: %v", err)
	}
	return &stepRequest, nil
}

func (rn *Runner) serveResult(ctx context.Context, w http.ResponseWriter, stepRequest *Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(rn.runStep(ctx, stepRequest, func(event.Event) {})) // The client may have disconnected.
}

// runStep executes stepRequest and returns its Result as JSON of at most MaxResultBytes.
func (rn *Runner) runStep(ctx context.Context, stepRequest *Request, emit func(event.Event)) []byte {
	result := Result{Status: event.Succeeded, Files: []File{}}
	if err := rn.executeStep(ctx, stepRequest, emit, &result); err != nil {
		result.Status, result.Error = event.Failed, rn.Redactor.RedactText(err.Error())
	}
	body, err := json.Marshal(result, jsonutil.Lenient)
	if err != nil || len(body) > MaxResultBytes {
		body, _ = json.Marshal(Result{Status: event.Failed, Error: cmp.Or(err, errResultTooLarge).Error(), Files: []File{}, Usage: result.Usage}, jsonutil.Lenient)
	}
	return body
}

func (rn *Runner) executeStep(ctx context.Context, stepRequest *Request, emit func(event.Event), result *Result) error {
	dir, err := os.MkdirTemp("", "squadwatch-step-")
	if err != nil {
		return err
	}
	defer func() { _ = workspace.Directory(dir).Remove() }() // Best-effort cleanup.
	if err := WriteFiles(dir, stepRequest.Files); err != nil {
		return fmt.Errorf("write the request's files: %w", err)
	}
	before, err := ReadFiles(dir)
	if err != nil {
		return err
	}
	job := loop.Job{
		Actor: event.Actor{Role: stepRequest.Role}, StepID: stepRequest.StepID, Instructions: stepRequest.Instructions, PreviousExchanges: stepRequest.PreviousExchanges,
		Prompt: stepRequest.Prompt, Workspace: dir, OnEvent: emit, Tools: files.NewTools(workspace.Directory(dir)),
	}
	id := filepath.Base(dir)
	if stepRequest.Tools != nil {
		if rn.Shell != nil {
			job.Tools = append(job.Tools, rn.Shell.NewTools(shell.ToolOptions{RunID: id, Workspace: dir, Emit: emit})...)
		}
		job.Tools = slices.DeleteFunc(job.Tools, func(tool loop.Tool) bool { return !slices.Contains(stepRequest.Tools, tool.Name) })
	}
	if rn.Unattended {
		job.RequestApproval = func(context.Context, event.Approval) (event.Decision, error) {
			return event.Decision{Approved: true}, nil
		}
	}

	// The first member event identifies the root member to the client.
	emit(event.Event{Member: &event.Member{Actor: job.Actor}})
	jobResult, runErr := rn.Backend.Run(ctx, job)
	if rn.Shell != nil {
		rn.Shell.EndRun(id)
	}
	result.Output, result.Usage = rn.Redactor.RedactText(strings.ToValidUTF8(jobResult.Output, "\uFFFD")), SumUsage(jobResult.Usage)
	after, err := ReadFiles(dir)
	if err == nil {
		result.Files = diffFiles(before, after)
	}
	return cmp.Or(runErr, err)
}
