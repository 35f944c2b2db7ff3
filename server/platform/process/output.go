package process

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// outputCopier copies a program's output. Unlike exec.Cmd with a WaitDelay, it loses nothing to a slow writer.
type outputCopier struct {
	readers []*os.File
	copiers sync.WaitGroup
}

func (s *outputCopier) startCommand(cmd *exec.Cmd, spec Spec) error {
	stdout, err := s.openPipe(spec.Stdout)
	if err != nil {
		return err
	}
	defer stdout.Close()
	cmd.Stdout, cmd.Stderr = stdout, stdout
	if spec.Stderr != nil {
		stderr, err := s.openPipe(spec.Stderr)
		if err != nil {
			return err
		}
		defer stderr.Close()
		cmd.Stderr = stderr
	}
	return cmd.Start()
}

// maxPipeBytes is the largest capacity of a pipe.
const maxPipeBytes = 1 << 20

func (s *outputCopier) openPipe(w io.Writer) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.readers = append(s.readers, reader)
	s.copiers.Go(func() {
		defer reader.Close()
		if _, err := io.Copy(w, reader); errors.Is(err, os.ErrDeadlineExceeded) {
			_ = reader.SetReadDeadline(time.Now().Add(time.Second))
			buffered, _ := io.ReadAll(io.LimitReader(reader, maxPipeBytes))
			_, _ = w.Write(buffered)
		}
	})
	return writer, nil
}

// drainPipes ends the copies after the buffered output, even if a process outside the group keeps the pipes open.
func (s *outputCopier) drainPipes() {
	for _, reader := range s.readers {
		_ = reader.SetReadDeadline(time.Now()) // Fails if the copy has already ended.
	}
}
