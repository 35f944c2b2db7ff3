package upload

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/formats"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
)

// chunkBytes is the read size. It is small because each file of a run buffers the events of one chunk.
const chunkBytes = 8 << 10

// UploadFiles uploads the runs in paths, which are files or directories. It continues after an error that affects only one run.
func (r *Uploader) UploadFiles(ctx context.Context, paths []string) error {
	uploads := r.loadManifest()
	defer r.saveManifest(ctx, uploads)
	groups, errs := uploads.newFileScanner(r.Format).scanGroups(paths)
	if len(groups) == 0 && errs == nil {
		return apperror.New(errorcode.Invalid, "no file in %q contains agent events in a known format (%s)", paths, formats.JoinNames())
	}
	uploaded := uploads.findUploaded(ctx, r.Client, groups)
	groups = slices.DeleteFunc(groups, func(files fileGroup) bool {
		result, isUploaded := uploaded[files[0]]
		if isUploaded {
			r.OnOpen(result.Run)
			r.OnResult(result)
		}
		return isUploaded
	})
	var readBytes, totalBytes int64
	for _, file := range slices.Concat(groups...) {
		totalBytes += file.info.Size()
	}
	for _, files := range groups {
		runJob := r.newFileJob(files[0].path, false, func(n int64) {
			readBytes += n
			r.OnProgress(readBytes, totalBytes)
		})
		err := runJob.openFiles(ctx, files)
		if err == nil {
			err = runJob.finishFiles(ctx)
		}
		if errors.Is(err, errDeleted) {
			runJob.reportDeleted()
			err = nil
		}
		runJob.close()
		uploads.addUpload(files.listVersions(), runJob.completeResult)
		if errs = errors.Join(errs, err); ctx.Err() != nil || isRetryable(err) || apperror.HasCode(err, errorcode.Forbidden) {
			break
		}
	}
	return errs
}

// A fileJob merges the events of one run's files in timestamp order.
type fileJob struct {
	*job
	inputs []*fileInput
	chunk  [chunkBytes]byte
	onRead func(bytes int64)
	// fallbackDeclarations holds sub-agents' own member events, which apply if no parent declared them.
	fallbackDeclarations []event.Event
}

type fileInput struct {
	path    string
	file    *os.File
	decoder *adapter.Decoder
	queue   []event.Event
	// atEOF is set when a read returns io.EOF. The file may still grow.
	atEOF bool
}

func (r *Uploader) newFileJob(path string, isLive bool, onRead func(int64)) *fileJob {
	return &fileJob{job: &job{uploader: r, sourceName: path, defaultTitle: filepath.Base(path), isLive: isLive}, onRead: onRead}
}

// openFiles opens each of files that is not yet an input.
func (j *fileJob) openFiles(ctx context.Context, files fileGroup) error {
	for _, source := range files {
		if slices.ContainsFunc(j.inputs, func(in *fileInput) bool { return in.path == source.path }) {
			continue
		}
		file, err := os.Open(source.path)
		if err != nil {
			return err
		}
		metadata, _ := os.ReadFile(trimExtension(source.path) + ".meta.json") // Only some sub-agents have one.
		in := &fileInput{path: source.path, file: file}
		in.decoder = j.addDecoder(ctx, in.path, adapter.Options{SubAgentMetadata: metadata}, func(e event.Event) {
			if e.Member != nil && e.Key == "" {
				j.fallbackDeclarations = append(j.fallbackDeclarations, e)
			} else {
				in.queue = append(in.queue, e)
			}
		})
		j.inputs = append(j.inputs, in)
	}
	return nil
}

// readAvailable reads all inputs to EOF. If isFinal is set, it also closes their decoders.
func (j *fileJob) readAvailable(ctx context.Context, isFinal bool) error {
	defer j.flush()
	for _, in := range j.inputs {
		in.atEOF = false
	}
	for {
		var next *fileInput
		for _, in := range j.inputs {
			if err := j.fillQueue(ctx, in, isFinal); err != nil {
				return err
			}
			if len(in.queue) > 0 && (next == nil || in.queue[0].At.Before(next.queue[0].At)) {
				next = in
			}
		}
		if next == nil {
			return nil
		}
		j.addEvent(ctx, next.queue[0])
		next.queue = next.queue[1:]
	}
}

// fillQueue reads until in has a queued event or is at EOF.
func (j *fileJob) fillQueue(ctx context.Context, in *fileInput, isFinal bool) error {
	for len(in.queue) == 0 && !in.atEOF {
		in.queue = nil // Releases the consumed events for garbage collection.
		n, err := in.file.Read(j.chunk[:])
		j.onRead(int64(n))
		switch in.atEOF = errors.Is(err, io.EOF); {
		case in.atEOF && isFinal:
			err = in.decoder.Close()
		case in.atEOF:
			err = nil
			in.decoder.SwitchToLive()
		case err == nil:
			_, err = in.decoder.Write(j.chunk[:n])
		}
		if err == nil && j.upload != nil {
			err = j.upload.waitForBacklog(ctx)
		}
		if err = errors.Join(err, j.err); err != nil {
			return err
		}
	}
	return nil
}

// finishFiles reads all inputs to EOF and finishes the upload.
func (j *fileJob) finishFiles(ctx context.Context) error {
	if err := j.readAvailable(ctx, true); err != nil {
		return err
	}
	for _, e := range j.fallbackDeclarations {
		j.addEvent(ctx, e)
	}
	return j.finishUpload(ctx, j.computeOutcome(), nil)
}

func (j *fileJob) close() {
	for _, in := range j.inputs {
		_ = in.file.Close() // The file is read-only.
	}
	j.job.close()
}
