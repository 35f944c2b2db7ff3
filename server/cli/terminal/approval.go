package terminal

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"squadwatch/server/cli/client"
	"squadwatch/server/platform/apperror"
	"squadwatch/server/platform/safetext"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/fold"
)

const approvalPrompt = "Allow it? [y]es, [a]lways in this run, or [n]o; a reason may follow: "

// An approvalPrompter prompts the user for a run's approvals, one at a time.
type approvalPrompter struct {
	*screen
	client *client.Client
	input  io.Reader

	// lines is nil until the first question, so that a run without approvals does not read input.
	lines chan string
	// promptedIDs holds the ids of the printed requests, and pendingID the one that awaits an answer.
	promptedIDs []string
	pendingID   string
	inputClosed bool
}

// promptNext prints the next request if none is pending, and reports whether one is pending.
func (a *approvalPrompter) promptNext(ctx context.Context, run *fold.Run) bool {
	if a.pendingID != "" && run.FindApproval(a.pendingID).Status == fold.ApprovalPending {
		return true
	}
	a.pendingID = ""
	for _, request := range run.PendingApprovals() {
		if slices.Contains(a.promptedIDs, request.ApprovalID) {
			continue
		}
		a.promptedIDs = append(a.promptedIDs, request.ApprovalID)
		a.printText(fmt.Sprintf("\n%s %s wants to use %s. %s\n  %s\n", a.applyStyle(yellow, "?"),
			safetext.SanitizeLine(run.FindMember(request.MemberID()).Name), a.applyStyle(bold, safetext.SanitizeLine(request.Tool)), safetext.SanitizeLine(request.Why), safetext.Sanitize(request.Input)))
		if a.inputClosed {
			a.printText(noInputNotice)
			continue
		}
		if a.lines == nil {
			a.lines = make(chan string)
			go readLines(ctx, a.input, a.lines)
		}
		a.printText(approvalPrompt)
		a.pendingID = request.ApprovalID
		return true
	}
	return false
}

const noInputNotice = "\nThere is no input here to answer with. The run waits for a decision on its page.\n"

func readLines(ctx context.Context, input io.Reader, lines chan<- string) {
	defer close(lines)
	for scanner := bufio.NewScanner(input); scanner.Scan(); {
		select {
		case lines <- scanner.Text():
		case <-ctx.Done():
			return
		}
	}
}

// getAnswerChannel returns the channel of input lines, or nil if no request is pending.
func (a *approvalPrompter) getAnswerChannel() <-chan string {
	if a.pendingID == "" {
		return nil
	}
	return a.lines
}

func (a *approvalPrompter) handleAnswer(ctx context.Context, runID, line string, hasLine bool) {
	if !hasLine {
		a.printText(noInputNotice)
		a.pendingID, a.inputClosed = "", true
		return
	}
	word, reason, _ := strings.Cut(strings.TrimSpace(line), " ")
	input := client.Variables{"runId": runID, "approvalId": a.pendingID, "reason": strings.TrimSpace(reason)}
	switch strings.ToLower(strings.TrimRight(word, ",:")) {
	case "y", "yes":
		input["approve"] = true
	case "a", "always":
		input["approve"], input["forRun"] = true, true
	case "n", "no":
		input["approve"] = false
	default:
		a.printText(approvalPrompt)
		return
	}
	err := a.client.Do(ctx, `mutation($input: DecideApprovalInput!) { decideApproval(input: $input) { id } }`, client.Variables{"input": input}, nil)
	if err != nil {
		a.printText(safetext.Sanitize(err.Error()) + "\n")
	}
	if apperror.HasCode(err, errorcode.Unavailable) {
		a.printText(approvalPrompt)
		return
	}
	a.pendingID = ""
}
