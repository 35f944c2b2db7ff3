package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// signalChannel carries every notification but the log's, as a topic, a space and a payload.
const signalChannel = "squadwatch_signal"

// Notify sends payload to the topic's listeners on every node when the transaction commits.
// A notification can be lost, so listeners must also poll for the change.
func (t *Tx) Notify(topic, payload string) error {
	_, err := t.sql.Exec(t.ctx, `select pg_notify($1, $2)`, signalChannel, topic+" "+payload)
	return err
}

// listenerPingInterval is the interval at which Listen checks its connection.
const listenerPingInterval = 10 * time.Second

// Listen calls onNotification from a dedicated connection until the connection fails or ctx ends. It calls onReady once the
// LISTEN statements are in effect.
func (s *Store) Listen(ctx context.Context, onReady func(), onNotification func(topic, payload string)) error {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	for first := true; ; first = false {
		// LISTEN is idempotent, so it also serves as the connection check.
		pingCtx, cancel := context.WithTimeout(ctx, listenerPingInterval)
		_, err := conn.Exec(pingCtx, `listen `+LogChannel+`; listen `+signalChannel)
		cancel()
		if err != nil {
			return err
		}
		if first {
			onReady()
		}
		if err := s.receiveNotifications(ctx, conn, onNotification); !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return err
		}
	}
}

func (s *Store) receiveNotifications(ctx context.Context, conn *pgx.Conn, onNotification func(topic, payload string)) error {
	ctx, cancel := context.WithTimeout(ctx, listenerPingInterval)
	defer cancel()
	for {
		received, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		switch first, payload, _ := strings.Cut(received.Payload, " "); {
		case received.Channel == signalChannel:
			onNotification(first, payload)
		case first != s.Writer.id:
			onNotification(LogChannel, payload)
		}
	}
}
