package e2e

import (
	"context"
	"encoding/json/v2"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"squadwatch/server/eventlog/eventlogtest"
	"squadwatch/server/test/harness"
	"squadwatch/shared/event"
	"squadwatch/shared/jsonutil"
)

const watchSubscription = `subscription Watch($runId: ID, $role: String, $after: String) {
	processItems(runId: $runId, role: $role, after: $after) { cursor changes { delta replace item { key } } } }`

// A dashboard follows processItems over a WebSocket, by the one rule that clients need.
type dashboard struct {
	t      *testing.T
	ctx    context.Context
	conn   *websocket.Conn
	cursor string
	texts  map[string]string
}

func newDashboard(t *testing.T) *dashboard {
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.DefaultTimeout)
	t.Cleanup(cancel)
	return &dashboard{t: t, ctx: ctx, texts: map[string]string{}}
}

func (d *dashboard) connect(api *harness.API) *dashboard {
	conn, _, err := websocket.Dial(d.ctx, api.URL+"/graphql", &websocket.DialOptions{Subprotocols: []string{"graphql-transport-ws"}})
	d.conn = eventlogtest.Must(conn, err)(d.t)
	d.t.Cleanup(func() { _ = conn.CloseNow() })
	d.sendMessage(harness.Variables{"type": "connection_init", "payload": harness.Variables{"Authorization": "Bearer " + api.Token}})
	return d.subscribe("1")
}

func (d *dashboard) subscribe(id string) *dashboard {
	d.sendMessage(harness.Variables{"type": "subscribe", "id": id, "payload": harness.Variables{"query": watchSubscription, "variables": harness.Variables{"after": d.cursor}}})
	return d
}

// sendMessage leaves a failure to the next read, which says why the connection closed.
func (d *dashboard) sendMessage(message harness.Variables) {
	_ = d.conn.Write(d.ctx, websocket.MessageText, eventlogtest.Must(json.Marshal(message, jsonutil.Lenient))(d.t))
}

func (d *dashboard) readMessage() (gjson.Result, error) {
	_, data, err := d.conn.Read(d.ctx)
	message := gjson.ParseBytes(data)
	if batch := message.Get("payload.data.processItems"); batch.Exists() {
		d.cursor = batch.Get("cursor").Str
		for _, change := range batch.Get("changes").Array() {
			key := change.Get("item.key").Str
			if change.Get("replace").Bool() {
				d.texts[key] = ""
			}
			d.texts[key] += change.Get("delta").Str
		}
	}
	return message, err
}

func (d *dashboard) readUntil(done func(message gjson.Result) bool) *dashboard {
	d.t.Helper()
	for {
		message, err := d.readMessage()
		if err != nil {
			d.t.Fatalf("%v; the dashboard shows %q", err, d.texts)
		}
		if done(message) {
			return d
		}
	}
}

func (d *dashboard) awaitInitialMessage() *dashboard {
	return d.readUntil(func(message gjson.Result) bool { return message.Get("type").Str == "next" })
}

// awaitStored reads until the dashboard shows exactly what the token gets by asking for the items.
func (d *dashboard) awaitStored(api *harness.API) {
	d.t.Helper()
	stored := map[string]string{}
	for _, item := range api.Do(`{ runs { nodes { items { nodes { key text } } } } }`, nil).Get("runs.nodes.#.items.nodes|@flatten").Array() {
		stored[item.Get("key").Str] = item.Get("text").Str
	}
	d.readUntil(func(gjson.Result) bool { return maps.Equal(d.texts, stored) })
}

func (d *dashboard) awaitClose(expected websocket.StatusCode) {
	d.t.Helper()
	for {
		if message, err := d.readMessage(); err != nil && websocket.CloseStatus(err) == expected {
			return
		} else if err != nil || message.Get("type").Str == "complete" {
			d.t.Fatalf("got %s %v, want the close code %d", message, err, expected)
		}
	}
}

func TestARoleDashboardSurvivesItsNodeAndEndsWithItsToken(t *testing.T) {
	t.Parallel()
	first := harness.Start(t, harness.Options{})
	second, token := first.StartPeer(), first.NewToken("READ", "", "writer")
	runs := []string{first.OpenRun("one"), first.OpenRun("two")}
	work := func(node *harness.Node, text string) {
		for _, run := range runs {
			other := eventlogtest.NewDelta("i", "the analyst's")
			other.Detail.Actor = event.Actor{Role: "analyst"}
			node.Append(run, eventlogtest.NewDelta("i", text), other)
		}
	}
	// The same query and variables under a wider token must not lend it their bytes.
	wide := newDashboard(t).connect(first.API).awaitInitialMessage()
	wall := newDashboard(t).connect(first.WithToken(token.Secret)).awaitInitialMessage()
	work(second, "before ")
	wide.awaitStored(first.API)
	wall.awaitStored(first.WithToken(token.Secret))

	first.Kill()
	work(second, "while away ")
	second.FinishRun(runs[0])
	runs = []string{runs[1], second.OpenRun("three")}
	wall.connect(second.WithToken(token.Secret))
	work(second, "after")
	wall.awaitStored(second.WithToken(token.Secret))
	if len(wall.texts) != 3 || wall.texts[runs[0]+"/writer/draft/STEP_OUTPUT/i"] != "before while away after" {
		t.Errorf("the wall shows %q", wall.texts)
	}

	first.Restart()
	first.Do(`mutation($id: ID!) { revokeToken(id: $id) }`, harness.Variables{"id": token.ID})
	wall.awaitClose(4403)

	wide.connect(first.API).awaitInitialMessage()
	var stopping sync.WaitGroup
	stopping.Go(first.Stop)
	wide.awaitClose(websocket.StatusServiceRestart)
	stopping.Wait()
}

func TestATokensConnectionsAndSubscriptionsAreLimited(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, harness.Options{Config: map[string]string{"config.yaml": "connections:\n  per_token: 1\n  subscriptions_per_token: 1\n"}})
	newDashboard(t).connect(node.API).awaitInitialMessage().subscribe("2").readUntil(func(message gjson.Result) bool {
		return message.Get("type").Str == "error" && strings.Contains(message.Raw, "LIMIT_EXCEEDED")
	})
	newDashboard(t).connect(node.API).awaitClose(4429)
	newDashboard(t).connect(node.WithToken(node.NewToken("READ", "", "").Secret)).awaitInitialMessage()
}
