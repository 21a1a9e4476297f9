package store

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// heartbeatInterval is how often a listener tests its connection.
	heartbeatInterval = 5 * time.Second
	// reconnectDelay is the wait before each try to connect again.
	reconnectDelay = 200 * time.Millisecond
	// gracePeriod is how long the hosts get to come back to a server that was away, before they count as gone.
	gracePeriod = 3 * time.Second
	// publishDelay is the wait after a notification, in which the next signals gather.
	publishDelay = 5 * time.Millisecond
	// maxTopics keeps one notification under PostgreSQL's 8,000 bytes.
	maxTopics = 300
)

// A listener is a host's own connection to PostgreSQL. It carries signals, and its name at the server shows that the
// host lives. It owns two goroutines, which [listener.stop] ends: one receives signals, and one sends them.
//
// Signals are sent after their transactions, since a NOTIFY in one would make every host's commits take turns.
// Polling makes up for a signal that a crash loses.
type listener struct {
	// holder is the application name of this connection, and poolName that of the host's other connections.
	holder, poolName string
	// reconnectedAt is when the connection was last made again. It is the zero time for the first connection, and nil
	// while there is none.
	reconnectedAt atomic.Pointer[time.Time]
	// skew is how far the server's clock is ahead of this host's, as a [time.Duration].
	skew atomic.Int64

	mu sync.Mutex
	// unsent are the topics that wait to be sent. hasUnsent wakes the goroutine that sends them.
	unsent    map[string]bool
	hasUnsent chan struct{}

	cancel     context.CancelFunc
	goroutines sync.WaitGroup
}

// listen passes other hosts' signals to local, and sends this host's through pool. ctx bounds only the first
// connection.
func listen(
	ctx context.Context, settings *pgx.ConnConfig, holder string, local *signals, pool *sql.DB,
) (*listener, error) {
	l := &listener{
		holder:    holder,
		poolName:  settings.RuntimeParams["application_name"],
		unsent:    map[string]bool{},
		hasUnsent: make(chan struct{}, 1),
	}
	settings = settings.Copy()
	settings.RuntimeParams["application_name"] = holder
	conn, err := l.connect(ctx, settings)
	if err != nil {
		return nil, err
	}
	l.reconnectedAt.Store(&time.Time{})

	lifetime, cancel := context.WithCancel(context.Background())
	l.cancel = cancel
	l.goroutines.Go(func() { l.keepSending(lifetime, pool) })
	l.goroutines.Go(func() { l.keepReceiving(lifetime, conn, settings, local) })
	return l, nil
}

func (l *listener) stop() {
	l.cancel()
	l.goroutines.Wait()
}

func (l *listener) connect(ctx context.Context, settings *pgx.ConnConfig) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, settings)
	if err != nil {
		return nil, err
	}
	if err := l.heartbeat(ctx, conn); err != nil {
		_ = conn.Close(ctx)
		return nil, err
	}
	return conn, nil
}

// reconnect tries until it has a connection. It returns nil if ctx ends first.
func (l *listener) reconnect(ctx context.Context, settings *pgx.ConnConfig) *pgx.Conn {
	for {
		select {
		case <-time.After(reconnectDelay):
		case <-ctx.Done():
			return nil
		}
		if conn, err := l.connect(ctx, settings); err == nil {
			return conn
		}
	}
}

// heartbeat tests the connection and has it listen. It also compares the clocks, so that leases and expiry go by the
// server's. It ignores a difference that may be only delay.
func (l *listener) heartbeat(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if _, err := conn.Exec(ctx, `LISTEN drawbridge`); err != nil {
		return err
	}

	var serverTime time.Time
	askedAt := time.Now()
	if err := conn.QueryRow(ctx, `SELECT clock_timestamp()`).Scan(&serverTime); err != nil {
		return err
	}
	skew := time.Until(serverTime)
	if time.Since(askedAt) < time.Second/4 {
		l.skew.Store(int64(skew.Round(time.Second)))
	}
	return nil
}

func (l *listener) now() time.Time { return time.Now().Add(time.Duration(l.skew.Load())) }

// keepReceiving receives signals until ctx ends, on conn and then on each connection that replaces it.
func (l *listener) keepReceiving(ctx context.Context, conn *pgx.Conn, settings *pgx.ConnConfig, local *signals) {
	for {
		l.receive(ctx, conn, local)
		l.reconnectedAt.Store(nil)

		if conn = l.reconnect(ctx, settings); conn == nil {
			return
		}
		l.reconnectedAt.Store(new(time.Now()))
		local.signalAll() // any signal may have been missed
	}
}

// receive uses one connection until it breaks or ctx ends, and then closes it.
func (l *listener) receive(ctx context.Context, conn *pgx.Conn, local *signals) {
	defer conn.Close(ctx)
	for ctx.Err() == nil {
		l.relayUntilHeartbeat(ctx, conn, local)
		if l.heartbeat(ctx, conn) != nil {
			return
		}
		l.evict(ctx, conn)
	}
}

// relayUntilHeartbeat passes on other hosts' signals, until the next heartbeat is due or the connection breaks.
func (l *listener) relayUntilHeartbeat(ctx context.Context, conn *pgx.Conn, local *signals) {
	ctx, cancel := context.WithTimeout(ctx, heartbeatInterval)
	defer cancel()
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		sender, topics, _ := strings.Cut(notification.Payload, " ")
		if sender != l.holder {
			local.Signal(strings.Fields(topics)...)
		}
	}
}

// evict ends any pooled connection that holds a lock while its host reads no more of a result. The server has no
// timeout for that. An error is ignored, since the next heartbeat finds a broken connection.
func (l *listener) evict(ctx context.Context, conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	_, _ = conn.Exec(ctx, `
		SELECT pg_terminate_backend(pid)
		FROM pg_stat_activity a
		WHERE datname = current_database() AND usename = current_user AND application_name = $1
			AND wait_event = 'ClientWrite'
			AND now() - query_start > $2 * interval '1 second'
			AND EXISTS (SELECT 1 FROM pg_locks WHERE pid = a.pid AND locktype = 'advisory')`,
		l.poolName, statementTimeout.Seconds())
}

func (l *listener) publish(topics []string) {
	if topics == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, topic := range topics {
		l.unsent[topic] = true
	}
	select {
	case l.hasUnsent <- struct{}{}:
	default:
	}
}

// keepSending sends signals until ctx ends. It then sends those that are left, so that the decision of a command
// which is about to exit still wakes the hosts.
func (l *listener) keepSending(ctx context.Context, pool *sql.DB) {
	for {
		select {
		case <-l.hasUnsent:
			if l.sendUnsent(pool) {
				time.Sleep(publishDelay)
			}
		case <-ctx.Done():
			l.sendUnsent(pool)
			return
		}
	}
}

// sendUnsent reports whether there was anything to send. A notification is the sender's name and then the topics,
// with spaces between them.
func (l *listener) sendUnsent(pool *sql.DB) bool {
	l.mu.Lock()
	topics := slices.Collect(maps.Keys(l.unsent))
	clear(l.unsent)
	l.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for batch := range slices.Chunk(topics, maxTopics) {
		_, _ = pool.ExecContext(ctx,
			`SELECT pg_notify('drawbridge', $1), set_config('synchronous_commit', 'off', TRUE)`,
			l.holder+" "+strings.Join(batch, " "))
	}
	return topics != nil
}

// isGone reports whether a host's listener is not connected. Soon after the server has started, or this host has been
// cut off from it, no host counts as gone, since the others may not have come back yet.
func (l *listener) isGone(t *tx, holder string) (gone bool) {
	reconnectedAt := l.reconnectedAt.Load()
	if reconnectedAt == nil || time.Since(*reconnectedAt) <= gracePeriod {
		return false
	}
	t.query(`
		SELECT now() - pg_postmaster_start_time() > $2 * interval '1 second'
			AND NOT EXISTS (SELECT 1 FROM pg_stat_activity WHERE application_name = $1)`,
		holder, gracePeriod.Seconds(),
	).scan(&gone)
	return gone
}
