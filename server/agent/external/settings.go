package external

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"squadwatch/server/adapter"
	"squadwatch/server/adapter/formats"
	"squadwatch/server/adapter/pi"
	"squadwatch/server/platform/redact"
)

// piRPCFormat is the format name for pi in RPC mode.
const piRPCFormat = "pi-rpc"

// PromptArgument is the command argument that is replaced by the prompt.
const PromptArgument = "{prompt}"

// Settings is a member's backend in a squad file: a Command or a URL.
type Settings struct {
	// Command is a program and its arguments. It gets the prompt in place of {prompt}, or else on standard input.
	Command []string `yaml:"command"`
	// Format is the output format. If it is empty, it is detected from the output.
	Format string `yaml:"format"`
	// The command's environment is PATH, LANG, an empty HOME directory, Env, and the server's variables named in PassEnv.
	Env     map[string]string `yaml:"env"`
	PassEnv []string          `yaml:"pass_env"`

	// URL is a runner's address, and TokenEnv the server's variable that holds its token.
	URL      string `yaml:"url"`
	TokenEnv string `yaml:"token_env"`
}

// Validate returns the first validation error in s.
func (s Settings) Validate() error {
	switch {
	case (len(s.Command) == 0) == (s.URL == ""):
		return errors.New("needs either a command or a url")
	case s.URL != "":
		return s.validateRemote()
	case s.TokenEnv != "":
		return errors.New("token_env is valid only with url, not with command")
	case s.Command[0] == "":
		return errors.New("command[0] must be a program name, but is empty")
	}
	for _, arg := range s.Command {
		if arg != PromptArgument && strings.Contains(arg, PromptArgument) {
			return fmt.Errorf("command: %s must be a whole argument, so that the prompt is not interpreted as code", PromptArgument)
		}
	}
	_, err := s.ParseFormat()
	return err
}

func (s Settings) validateRemote() error {
	parsedURL, err := url.Parse(s.URL)
	switch {
	case err != nil || parsedURL.Host == "" || parsedURL.Scheme != "http" && parsedURL.Scheme != "https":
		return errors.New("url must be an http or https address")
	case s.TokenEnv == "":
		return errors.New("a url needs token_env, the name of the variable that holds the runner's token")
	case s.Format != "" || len(s.Env)+len(s.PassEnv) > 0:
		return errors.New("format, env and pass_env are valid only with command, not with url")
	default:
		return nil
	}
}

// ListSecrets returns the values to redact from the log.
func (s Settings) ListSecrets() []string {
	secrets := redact.FindSecretsByName(s.ResolveEnv())
	if s.TokenEnv != "" {
		secrets = append(secrets, os.Getenv(s.TokenEnv))
	}
	return secrets
}

// ResolveEnv returns the variables of PassEnv and Env.
func (s Settings) ResolveEnv() map[string]string {
	variables := map[string]string{}
	for _, name := range s.PassEnv {
		if value, isSet := os.LookupEnv(name); isSet {
			variables[name] = value
		}
	}
	maps.Copy(variables, s.Env)
	return variables
}

// ParseFormat returns the command's output format.
func (s Settings) ParseFormat() (adapter.Format, error) {
	if s.UsesRPC() {
		return pi.Format, nil
	}
	return formats.ParseName(s.Format)
}

// UsesRPC reports whether the command runs pi in RPC mode.
func (s Settings) UsesRPC() bool {
	modeIndex := slices.Index(s.Command, "--mode")
	return strings.EqualFold(s.Format, piRPCFormat) || modeIndex >= 0 && modeIndex+1 < len(s.Command) && s.Command[modeIndex+1] == "rpc"
}
