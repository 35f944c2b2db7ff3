package faults

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"squadwatch/server/cli/client"
	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
)

const (
	eventsQuery = `subscription($runId: ID!, $afterSeq: Int) { runEvents(runId: $runId, afterSeq: $afterSeq) { payload } }`
	itemsQuery  = `subscription($runId: ID, $role: String, $after: String) {
		processItems(runId: $runId, role: $role, after: $after) { cursor changes { delta replace item { key } } } }`
)

// A message is one of either subscription.
type message struct {
	RunEvents    []struct{ Payload event.Event }
	ProcessItems struct {
		Cursor  string
		Changes []struct {
			Delta   string
			Replace bool
			Item    struct{ Key string }
		}
	}
}

func (w *workload) followEvents(ctx context.Context, run *runHistory) {
	vars := client.Variables{"runId": run.ID}
	w.followAcrossNodes(ctx, eventsQuery, vars, func(m message) {
		for _, entry := range m.RunEvents {
			run.Events, vars["afterSeq"] = append(run.Events, entry.Payload), entry.Payload.Seq
		}
	})
}

// followItems keeps texts by the one rule that a dashboard needs.
func (w *workload) followItems(ctx context.Context, vars client.Variables, texts map[string]string) {
	w.followAcrossNodes(ctx, itemsQuery, vars, func(m message) {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, change := range m.ProcessItems.Changes {
			if change.Replace {
				texts[change.Item.Key] = ""
			}
			texts[change.Item.Key] += change.Delta
		}
		vars["after"] = m.ProcessItems.Cursor
	})
}

// followAcrossNodes follows a subscription until it completes. Every few seconds, and at any
// failure, it resumes on any node over either transport.
func (w *workload) followAcrossNodes(ctx context.Context, query string, vars client.Variables, onMessage func(message)) {
	for ; ctx.Err() == nil; sleepContext(ctx, retryDelay) {
		visit, leave := context.WithTimeout(ctx, 200*time.Millisecond+rand.N(4*time.Second))
		read := func(m message) error {
			onMessage(m)
			select {
			case stall := <-w.stalls:
				sleepContext(ctx, stall)
			default:
			}
			return nil
		}
		var err error
		if node := w.pickClient(); rand.N(2) == 0 {
			err = client.Subscription[message]{
				Query: query, Vars: func() client.Variables { return vars }, OnMessage: read, OnDisconnect: func(error) { leave() },
			}.Follow(visit, node)
		} else {
			err = followSocket(visit, node.BuildURL("/graphql"), w.token, query, vars, read)
		}
		retry := visit.Err() != nil || apperror.HasCode(err, errorcode.Unavailable)
		leave()
		if err == nil {
			return
		}
		if !retry {
			w.recordPermanentError(query, err)
			return
		}
		w.resumeCount.Add(1)
	}
}

// A protocolMessage is a message of the graphql-transport-ws protocol.
type protocolMessage struct {
	ID      string         `json:"id,omitempty"`
	Type    string         `json:"type"`
	Payload jsontext.Value `json:"payload,omitzero"`
}

var errSocketLost = apperror.New(errorcode.Unavailable, "the socket was lost")

// subscribeSocket returns a connection on which the subscription has been asked for.
func subscribeSocket(ctx context.Context, url, token, query string, vars client.Variables) (*websocket.Conn, error) {
	request, err := json.Marshal(client.Variables{"query": query, "variables": vars}, jsonutil.Lenient)
	if err != nil {
		return nil, err
	}
	conn, _, err := websocket.Dial(ctx, url, &websocket.DialOptions{
		Subprotocols: []string{"graphql-transport-ws"}, HTTPHeader: http.Header{"Authorization": {"Bearer " + token}},
	})
	if err != nil {
		return nil, errSocketLost
	}
	conn.SetReadLimit(-1)
	var ack protocolMessage
	if wsjson.Write(ctx, conn, protocolMessage{Type: "connection_init"}) != nil || wsjson.Read(ctx, conn, &ack) != nil ||
		wsjson.Write(ctx, conn, protocolMessage{ID: "1", Type: "subscribe", Payload: request}) != nil {
		_ = conn.CloseNow()
		return nil, errSocketLost
	}
	return conn, nil
}

func followSocket(ctx context.Context, url, token, query string, vars client.Variables, onMessage func(message) error) error {
	conn, err := subscribeSocket(ctx, url, token, query, vars)
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseNow() }()
	for {
		var received protocolMessage
		if wsjson.Read(ctx, conn, &received) != nil {
			return errSocketLost
		}
		var result struct {
			apperror.Response
			Data message
		}
		switch received.Type {
		case "complete":
			return nil
		case "next":
			err = json.Unmarshal(received.Payload, &result, jsonutil.Lenient)
		case "error":
			err = json.Unmarshal(received.Payload, &result.Errors, jsonutil.Lenient)
		default:
			continue
		}
		if len(result.Errors) > 0 {
			err = &apperror.Error{Code: result.Errors[0].Extensions.Code, Message: result.Errors[0].Message}
		}
		if err == nil {
			err = onMessage(result.Data)
		}
		if err != nil {
			return err
		}
	}
}
