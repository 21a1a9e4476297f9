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
	// heartbeat is how often a listener tries a quiet connection, and settleTime how long the hosts get to come back to a server that was away.
	heartbeat, settleTime = 5 * time.Second, 3 * time.Second
	retryTime             = 200 * time.Millisecond
	// publishRest lets signals gather, and maxTopics keeps one notification under PostgreSQL's 8,000 bytes.
	publishRest, maxTopics = 5 * time.Millisecond, 300
)

// A listener is a host's own connection to PostgreSQL. It carries signals, and its name says that the host lives.
//
// Signals are sent after their transactions, since a NOTIFY in one would make every host's commits take turns.
// One that a crash loses is made up for by polling.
type listener struct {
	// holder is its own name at the server, and pools that of the other connections.
	holder, pools string
	// since is when the connection was last made again, or nil while it is down. skew is how far the server's clock is ahead.
	since atomic.Pointer[time.Time]
	skew  atomic.Int64

	mu      sync.Mutex
	pending map[string]bool
	wanted  chan struct{}

	cancel  context.CancelFunc
	working sync.WaitGroup
}

func listen(ctx context.Context, settings *pgx.ConnConfig, holder string, local *signals, pool *sql.DB) (*listener, error) {
	l := &listener{holder: holder, pools: settings.RuntimeParams["application_name"], pending: map[string]bool{}, wanted: make(chan struct{}, 1)}
	settings = settings.Copy()
	settings.RuntimeParams["application_name"] = holder
	conn, err := l.connect(ctx, settings)
	if err != nil {
		return nil, err
	}
	l.since.Store(&time.Time{})
	ctx, l.cancel = context.WithCancel(context.Background())
	l.working.Go(func() { l.send(ctx, pool) })
	l.working.Go(func() {
		for {
			if conn != nil {
				l.receive(ctx, conn, local)
				l.since.Store(nil)
			}
			select {
			case <-time.After(retryTime):
			case <-ctx.Done():
				return
			}
			if conn, err = l.connect(ctx, settings); err == nil {
				l.since.Store(new(time.Now()))
				local.signalAll()
			}
		}
	})
	return l, nil
}

func (l *listener) connect(ctx context.Context, settings *pgx.ConnConfig) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, settings)
	if err != nil {
		return nil, err
	} else if err = l.beat(ctx, conn); err != nil {
		_ = conn.Close(ctx)
		return nil, err
	}
	return conn, nil
}

// beat also compares the clocks, so that leases and expiry go by the server's. A difference that may be only delay is ignored.
func (l *listener) beat(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	if _, err := conn.Exec(ctx, `LISTEN drawbridge`); err != nil {
		return err
	}
	var there time.Time
	asked := time.Now()
	if err := conn.QueryRow(ctx, `SELECT clock_timestamp()`).Scan(&there); err != nil {
		return err
	}
	if skew := time.Until(there); time.Since(asked) < time.Second/4 {
		l.skew.Store(int64(skew.Round(time.Second)))
	}
	return nil
}

func (l *listener) now() time.Time { return time.Now().Add(time.Duration(l.skew.Load())) }

func (l *listener) receive(ctx context.Context, conn *pgx.Conn, local *signals) {
	defer conn.Close(ctx)
	for ctx.Err() == nil {
		waiting, cancel := context.WithTimeout(ctx, heartbeat)
		for {
			notice, err := conn.WaitForNotification(waiting)
			if err != nil {
				break
			} else if sender, topics, _ := strings.Cut(notice.Payload, " "); sender != l.holder {
				local.Signal(strings.Fields(topics)...)
			}
		}
		if cancel(); l.beat(ctx, conn) != nil {
			return
		}
		l.evict(ctx, conn)
	}
}

// evict ends any pooled connection that holds a lock while its host reads no more of a result. The server has no timeout for that.
func (l *listener) evict(ctx context.Context, conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	_, _ = conn.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity a
		WHERE datname = current_database() AND usename = current_user AND application_name = $1 AND wait_event = 'ClientWrite'
		AND now() - query_start > $2 * interval '1 second' AND EXISTS (SELECT 1 FROM pg_locks WHERE pid = a.pid AND locktype = 'advisory')`,
		l.pools, statementTime.Seconds()) // the next beat finds a broken connection
}

func (l *listener) publish(topics []string) {
	if topics == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, topic := range topics {
		l.pending[topic] = true
	}
	select {
	case l.wanted <- struct{}{}:
	default:
	}
}

// send ends with what is pending, so that a command's decision wakes the hosts.
func (l *listener) send(ctx context.Context, pool *sql.DB) {
	for stopped := false; !stopped; {
		select {
		case <-l.wanted:
		case <-ctx.Done():
			stopped = true
		}
		l.mu.Lock()
		topics := slices.Collect(maps.Keys(l.pending))
		clear(l.pending)
		l.mu.Unlock()
		sending, cancel := context.WithTimeout(context.Background(), time.Second)
		for some := range slices.Chunk(topics, maxTopics) {
			_, _ = pool.ExecContext(sending, `SELECT pg_notify('drawbridge', $1), set_config('synchronous_commit', 'off', TRUE)`, l.holder+" "+strings.Join(some, " "))
		}
		if cancel(); topics != nil && !stopped {
			time.Sleep(publishRest)
		}
	}
}

// gone believes in no host's absence soon after the server, or this host, has been away.
func (l *listener) gone(t *tx, holder string) (gone bool) {
	if since := l.since.Load(); since != nil && time.Since(*since) > settleTime {
		t.get([]any{&gone}, `SELECT now() - pg_postmaster_start_time() > $2 * interval '1 second' AND NOT EXISTS (SELECT 1 FROM pg_stat_activity WHERE application_name = $1)`,
			holder, settleTime.Seconds())
	}
	return gone
}

func (l *listener) stop() {
	l.cancel()
	l.working.Wait()
}
