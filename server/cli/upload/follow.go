package upload

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

const (
	scanInterval = 200 * time.Millisecond
	// finishedIdleTimeout is how long a finished stream must be unchanged before its run ends.
	finishedIdleTimeout = 2 * time.Second
	// idleTimeout is the maximum wait for a transcript's next prompt, or for any file's next line.
	idleTimeout = 5 * time.Minute
)

// A follower holds an open job for each run whose files changed recently.
type follower struct {
	*Uploader
	scanner  *fileScanner
	uploads  *manifest
	openJobs map[string]*followedJob
	// lastRead holds each file's info at its last read, by path.
	lastRead map[string]fs.FileInfo
	// reportedDeleted holds the paths whose deleted run has been reported.
	reportedDeleted map[string]bool
}

type followedJob struct {
	*fileJob
	changedAt time.Time
	// versions are those of the files when they were last read.
	versions []fileVersion
}

// FollowFiles uploads the runs in paths, and then all data appended to them, until ctx ends.
func (r *Uploader) FollowFiles(ctx context.Context, paths []string) error {
	uploader, uploads := *r, r.loadManifest()
	defer r.saveManifest(ctx, uploads)
	f := &follower{
		Uploader: &uploader, reportedDeleted: map[string]bool{}, scanner: uploads.newFileScanner(r.Format), uploads: uploads,
		openJobs: map[string]*followedJob{}, lastRead: map[string]fs.FileInfo{},
	}
	// A skipped file is read again on every change, since its run may have been reimported. It is reported once.
	uploader.OnResult = func(result Result) {
		if !result.Deleted || !f.reportedDeleted[result.Source] {
			r.OnResult(result)
		}
		f.reportedDeleted[result.Source] = f.reportedDeleted[result.Source] || result.Deleted
	}
	defer func() {
		for path := range f.openJobs {
			f.closeJob(path, f.openJobs[path].finishFiles(context.WithoutCancel(ctx)))
		}
	}()
	for isFirstScan := true; ; isFirstScan = false {
		start := time.Now()
		groups, err := f.scanner.scanGroups(paths)
		// In later scans, a file may be temporarily missing while it is replaced.
		if isFirstScan && errors.Is(err, fs.ErrNotExist) {
			return err
		} else if isFirstScan && err != nil {
			r.emitWarning("%v", err)
		}
		// Scanning takes at most about a tenth of the elapsed time.
		delay := max(scanInterval, 10*time.Since(start))
		if isFirstScan {
			f.skipUploaded(ctx, groups)
		}
		for _, files := range groups {
			if err := f.readChanges(ctx, files); apperror.HasCode(err, errorcode.Forbidden) || apperror.HasCode(err, errorcode.Unauthenticated) {
				return err
			}
		}
		for path := range f.openJobs {
			_ = f.finishIfIdle(ctx, path) // closeJob has handled the error.
		}
		r.saveManifest(ctx, uploads)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(delay):
		}
	}
}

// skipUploaded marks the files of the groups that the server already has as read.
func (f *follower) skipUploaded(ctx context.Context, groups []fileGroup) {
	uploaded := f.uploads.findUploaded(ctx, f.Client, groups)
	for _, files := range groups {
		if result, isUploaded := uploaded[files[0]]; isUploaded {
			for _, file := range files {
				f.lastRead[file.path] = file.info
			}
			f.OnOpen(result.Run)
			f.OnResult(result)
		}
	}
}

// readChanges reads the data appended to files since the last call.
func (f *follower) readChanges(ctx context.Context, files fileGroup) error {
	path := files[0].path
	changed := slices.ContainsFunc(files, func(file *sourceFile) bool {
		previous := f.lastRead[file.path]
		return previous == nil || previous.Size() != file.info.Size() || isReplaced(previous, file.info)
	})
	if !changed || !files[0].hasEvents() || ctx.Err() != nil {
		return nil
	}
	if previous := f.lastRead[path]; f.openJobs[path] != nil && isReplaced(previous, files[0].info) {
		f.closeJob(path, f.openJobs[path].finishUpload(ctx, f.openJobs[path].computeOutcome(), nil))
	}
	run := f.openJobs[path]
	if run == nil {
		run = &followedJob{fileJob: f.newFileJob(path, true, func(int64) {})}
		f.openJobs[path] = run
	}
	for _, file := range files {
		if f.lastRead[file.path] = file.info; file.info.ModTime().After(run.changedAt) {
			run.changedAt = file.info.ModTime()
		}
	}
	run.versions = files.listVersions()
	err := run.openFiles(ctx, files)
	if err == nil {
		err = run.readAvailable(ctx, false)
	}
	if errors.Is(err, ErrCancelled) && run.upload.isDeleted(ctx) {
		err = errDeleted
	}
	if err != nil {
		f.closeJob(path, err)
		return err
	}
	return f.finishIfIdle(ctx, path)
}

// finishIfIdle finishes the job for path if its files have stopped growing. If they grow later, a new job reads them again.
func (f *follower) finishIfIdle(ctx context.Context, path string) error {
	run := f.openJobs[path]
	if run.upload != nil && run.upload.isDeleted(ctx) {
		f.closeJob(path, errDeleted)
		return nil
	}
	outcome, isTranscript := run.decoders[0].Outcome(), run.decoders[0].Origin().Transcript != nil
	finished := outcome.Status.Ended() && (!isTranscript || time.Since(outcome.At) > idleTimeout)
	if idleDuration := time.Since(run.changedAt); idleDuration < finishedIdleTimeout || !finished && idleDuration < idleTimeout {
		return nil
	}
	err := run.finishFiles(ctx)
	f.closeJob(path, err)
	return err
}

// closeJob closes the job for path. If err is retryable, the next scan reads the file again.
func (f *follower) closeJob(path string, err error) {
	run := f.openJobs[path]
	run.close()
	f.uploads.addUpload(run.versions, run.completeResult)
	delete(f.openJobs, path)
	if errors.Is(err, errDeleted) {
		run.reportDeleted()
	} else if isRetryable(err) {
		delete(f.lastRead, path)
	} else if err != nil && !errors.Is(err, context.Canceled) {
		f.emitWarning("%s: %v", path, err)
	}
}
