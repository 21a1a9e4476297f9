package store

import "context"

// A Chunk is consecutive steps of a journal, the first of which is number Step.
type Chunk struct {
	Step int
	Data []byte
	// Replaces says that steps from that number on are already stored, and give way to these.
	Replaces bool
}

func (t *tx) addChunk(runID string, chunk Chunk) {
	if chunk.Replaces {
		t.exec(`DELETE FROM journal WHERE run_id = $1 AND step >= $2`, runID, chunk.Step)
	}
	t.exec(`INSERT INTO journal (run_id, step, data) VALUES ($1, $2, $3)`, runID, chunk.Step, chunk.Data)
}

// checkpoint renews the lease, which fails if it is lost, and adds a chunk to the journal. The chunk may be empty.
// The caller holds the run's lock.
func (l *Lease) checkpoint(t *tx, chunk Chunk) {
	l.renew(t)
	if chunk.Data == nil {
		return
	}
	t.addChunk(l.RunID, chunk)
	// The run has got further, so it is not what killed its earlier hosts.
	t.exec(`UPDATE runs SET deaths = 0 WHERE id = $1 AND deaths > 0`, l.RunID)
}

// A Past is what a run has left for whoever continues it.
type Past struct {
	Output
	Journal  []Chunk
	Forecast []byte
}

// Past returns what earlier attempts of the run have stored.
func (l *Lease) Past(ctx context.Context) (past Past, err error) {
	err = l.store.read(ctx, func(t *tx) {
		past.Output = t.output(l.RunID)

		var chunk Chunk
		t.query(`
			SELECT step, data
			FROM journal
			WHERE run_id = $1
			ORDER BY step`,
			l.RunID,
		).each([]any{&chunk.Step, &chunk.Data}, func() { past.Journal = append(past.Journal, chunk) })

		t.query(`
			SELECT data
			FROM forecasts JOIN runs USING (action_id)
			WHERE id = $1`,
			l.RunID,
		).scan(&past.Forecast)
	})
	return past, err
}
