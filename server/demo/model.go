package demo

import (
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"squadwatch/server/agent/llm/script"
	"squadwatch/server/platform/yamlfile"
	"squadwatch/shared/textutil"
)

// tokenInterval makes the first-launch run last about half a minute.
const tokenInterval = 44 * time.Millisecond

const (
	// A message to the advisor with fewer characters than this is a greeting.
	minPromptLength = 12
	maxQuoteLength  = 200
)

// A stepScript is the scripted turns of one member in one step.
type stepScript struct {
	// Role, When and Requires are optional conditions: the member's role,
	// a substring of the prompt, and a tool that must be available.
	Role     string         `yaml:"role"`
	When     string         `yaml:"when"`
	Requires string         `yaml:"requires"`
	Turns    []scriptedTurn `yaml:"turns"`
}

type scriptedTurn struct {
	Thinking string `yaml:"thinking"`
	Text     string `yaml:"text"`
	// Each call is a tool's name with its arguments.
	Calls []map[string]script.Args `yaml:"calls"`
}

// A scriptedModel is stateless: each reply depends only on the request, so any node can serve any step.
type scriptedModel struct {
	// showcaseScripts are for the demo's prompt, and defaultScripts for any other. The first match is used.
	showcaseScripts, defaultScripts []stepScript
	sandboxed                       bool
}

func newScriptedModel(sandboxed bool) (*scriptedModel, error) {
	m := &scriptedModel{sandboxed: sandboxed}
	for name, scripts := range map[string]*[]stepScript{"scripts/showcase.yaml": &m.showcaseScripts, "scripts/default.yaml": &m.defaultScripts} {
		data, err := scriptFiles.ReadFile(name)
		if err != nil {
			return nil, err
		}
		file, err := yamlfile.Parse(name, data)
		if err != nil {
			return nil, err
		}
		if err := file.Decode(scripts); err != nil {
			return nil, err
		}
	}
	return m, nil
}

var rolePattern = regexp.MustCompile(`^You are (?:the|a) ([^\s.]+)`)

func (m *scriptedModel) generateReply(request script.Request) script.Reply {
	role := ""
	if match := rolePattern.FindStringSubmatch(request.SystemPrompt()); match != nil {
		role = match[1]
	}
	if role == "advisor" {
		request.Messages = getLastExchange(request.Messages)
		if utf8.RuneCountInString(request.Prompt()) < minPromptLength {
			role = "greeter"
		}
	}
	prompt, _, _ := strings.Cut(strings.TrimPrefix(request.Prompt(), "# Task\n"), "\n\n# ")
	scripts := m.defaultScripts
	if (prompt == Prompt || role == "sub-agent") && strings.Contains(request.SystemPrompt(), agreementPath) {
		scripts = slices.Concat(m.showcaseScripts, m.defaultScripts)
	}
	isAvailable := func(tool string) bool {
		return request.HasTool(tool) && (m.sandboxed || tool != "shell" && tool != "task_output")
	}
	// The last default script matches every request.
	selected := scripts[slices.IndexFunc(scripts, func(s stepScript) bool {
		return (s.Role == "" || s.Role == role) && strings.Contains(request.Prompt(), s.When) && (s.Requires == "" || isAvailable(s.Requires))
	})]

	replies := selected.buildReplies(prompt, isAvailable)
	reply := replies[min(request.TurnIndex(), len(replies)-1)]
	if request.TurnIndex() > 0 && request.Messages[len(request.Messages)-1].Role == "user" {
		reply.Thinking = "A message has arrived: “" + textutil.FormatPreview(request.LastContent(), maxQuoteLength) +
			"”. A real model would act on it here; a script can only go on.\n\n" + reply.Thinking
	}
	return reply
}

// getLastExchange returns a conversation from its newest user message on, with its system prompt.
func getLastExchange(messages []script.Message) []script.Message {
	for i, message := range slices.Backward(messages) {
		if message.Role == "user" {
			return slices.Concat(messages[:1], messages[i:])
		}
	}
	return messages
}

// buildReplies returns the script's turns with prompt substituted for {task}, omitting calls to unavailable tools.
func (s stepScript) buildReplies(prompt string, isAvailable func(tool string) bool) []script.Reply {
	quote := strings.NewReplacer("{task}", textutil.FormatPreview(prompt, maxQuoteLength)).Replace
	var replies []script.Reply
	for _, t := range s.Turns {
		reply := script.Reply{Thinking: quote(t.Thinking), Text: quote(t.Text), ChunkDelay: tokenInterval}
		for _, call := range t.Calls {
			for tool, template := range call {
				if isAvailable(tool) {
					reply.Calls = append(reply.Calls, script.NewCall(tool, substitutePrompt(template, prompt)))
				}
			}
		}
		if len(reply.Calls) > 0 || reply.Text != "" {
			replies = append(replies, reply)
		}
	}
	return replies
}

func substitutePrompt(template script.Args, prompt string) script.Args {
	args := script.Args{}
	for name, value := range template {
		if text, isText := value.(string); isText {
			value = strings.ReplaceAll(text, "{task}", prompt)
		}
		args[name] = value
	}
	return args
}
