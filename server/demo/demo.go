// Package demo serves a scripted model on loopback, for people who have no key
// yet. Only the model's replies are scripted: they reach the real loop over HTTP,
// and the tools that they call really run.
package demo

import (
	"embed"
	"net"
	"net/http"
	"time"

	"squadwatch/server/agent/llm"
	"squadwatch/server/agent/llm/script"
)

// The run that a first launch starts, with Files attached.
const (
	Squad  = "standard"
	Prompt = "Can we sign the attached data processing agreement? Check our retention policy and data stores against it, and tell us what to fix first."
)

const (
	modelName     = "scripted-demo"
	agreementPath = "agreement.docx"
)

var (
	//go:embed files/agreement.docx
	agreementDocument []byte
	//go:embed files/retention-policy.html
	policyDocument []byte
	//go:embed files/stores.csv
	storesTable []byte
	//go:embed scripts
	scriptFiles embed.FS
)

// GetFiles returns the documents that go with Task, by path.
func GetFiles() map[string][]byte {
	return map[string][]byte{agreementPath: agreementDocument, "retention-policy.html": policyDocument, "stores.csv": storesTable}
}

// A Server is the running model.
type Server struct {
	http *http.Server
	url  string
}

// Start serves the script. Unless sandboxed is set it makes no shell calls, since every command would wait for approval.
func Start(sandboxed bool) (*Server, error) {
	model, err := newScriptedModel(sandboxed)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	const maxRequest = 64 << 20
	s := &Server{
		http: &http.Server{Handler: http.MaxBytesHandler(script.Model(model.generateReply), maxRequest), ReadHeaderTimeout: time.Minute},
		url:  "http://" + listener.Addr().String() + "/v1",
	}
	go func() { _ = s.http.Serve(listener) }() // It returns when closed.
	return s, nil
}

// Settings returns settings in which the script replaces every model.
func (s *Server) Settings() llm.Settings {
	return llm.Settings{
		Model: modelName, Scripted: true,
		Providers: map[string]llm.Provider{modelName: {BaseURL: s.url, Model: modelName}},
	}
}

// Close ends the server and its streams.
func (s *Server) Close() { _ = s.http.Close() }
