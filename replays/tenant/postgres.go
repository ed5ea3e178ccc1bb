package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const schema = `
CREATE TABLE IF NOT EXISTS workspaces (id text COLLATE "C" PRIMARY KEY, name text NOT NULL, team text NOT NULL);
CREATE TABLE IF NOT EXISTS files (
	workspace text COLLATE "C" REFERENCES workspaces ON DELETE CASCADE,
	name text COLLATE "C",
	content bytea NOT NULL,
	PRIMARY KEY (workspace, name))`

// postgres is the store in a database. Each of its operations is safe to repeat.
type postgres struct {
	pool     *pgxpool.Pool
	deadline time.Duration
	bug      bug
}

func openPostgres(ctx context.Context, cfg config) (*postgres, error) {
	settings := cfg.database.Copy()
	settings.ConnConfig.ConnectTimeout = cfg.storageDeadline
	// run finds a dead connection by itself, so what crosses the wire does not depend on idle time.
	settings.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	pool, err := pgxpool.NewWithConfig(ctx, settings)
	if err != nil {
		return nil, err
	}
	p := &postgres{pool, cfg.bug.deadline(cfg.storageDeadline), cfg.bug}
	if err := p.exec(ctx, schema); err != nil {
		pool.Close()
		return nil, err
	}
	return p, nil
}

// run carries out an operation within the deadline, once more if its connection broke, and explains a failure.
func (p *postgres) run(ctx context.Context, operation func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, p.deadline)
	defer cancel()
	for attempt := 1; ; attempt++ {
		err := operation(ctx)
		if _, explained := errors.AsType[*failure](err); explained || err == nil {
			return err
		}
		f := databaseFailure(err)
		f.Attempts = attempt
		if !f.transient || attempt == 2 {
			return f
		}
		p.pool.Reset() // whatever broke one connection has likely broken the idle ones
	}
}

// write runs statements in a transaction. When the reply to COMMIT is lost, the
// transaction may have been committed, so a second run must change nothing more.
func (p *postgres) write(ctx context.Context, statements func(context.Context, pgx.Tx) error) error {
	inDoubt := false
	err := p.run(ctx, func(ctx context.Context) error {
		committing := false
		err := pgx.BeginFunc(ctx, p.pool, func(tx pgx.Tx) error {
			err := statements(ctx, tx)
			committing = err == nil
			return err
		})
		if refusal, answered := errors.AsType[*pgconn.PgError](err); committing && (!answered || endsSession(refusal)) {
			inDoubt = true
		}
		return err
	})
	if f, failed := errors.AsType[*failure](err); failed && inDoubt {
		f.Message += "; COMMIT was not confirmed, so the write may have been stored"
		f.Next = "look whether it was before sending it again; " + f.Next
	}
	return err
}

func (p *postgres) exec(ctx context.Context, sql string, args ...any) error {
	return p.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, sql, args...)
		return err
	})
}

// query returns all the rows or an error, never the rows that came before an error.
func query[T any](ctx context.Context, p *postgres, sql string, args ...any) (all []T, err error) {
	err = p.run(ctx, func(ctx context.Context) error {
		rows, err := p.pool.Query(ctx, sql, args...)
		if err == nil {
			all, err = pgx.CollectRows(rows, pgx.RowToStructByPos[T])
		}
		return err
	})
	return all, err
}

func (p *postgres) AddWorkspace(ctx context.Context, ws workspace) error {
	return p.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `INSERT INTO workspaces (id, name, team) VALUES ($1, $2, $3) ON CONFLICT (id) DO NOTHING`, ws.ID, ws.Name, ws.Team)
		ws.ID = p.bug.idOnRetry(ws.ID)
		return err
	})
}

func (p *postgres) RemoveWorkspace(ctx context.Context, id string) error {
	return p.exec(ctx, `DELETE FROM workspaces WHERE id = $1`, id)
}

func (p *postgres) Workspaces(ctx context.Context) ([]workspace, error) {
	return query[workspace](ctx, p, `SELECT id, name, team FROM workspaces ORDER BY id`)
}

func (p *postgres) DropFiles(ctx context.Context) error { return p.exec(ctx, `DELETE FROM files`) }

func (p *postgres) PutFile(ctx context.Context, id, name string, content []byte) error {
	return p.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		stored, err := tx.Exec(ctx, `INSERT INTO files (workspace, name, content) SELECT id, $2, coalesce($3::bytea, '') FROM workspaces WHERE id = $1 `+
			`ON CONFLICT (workspace, name) DO UPDATE SET content = excluded.content`, id, name, content)
		if err == nil && stored.RowsAffected() == 0 {
			return notFound("workspace", id)
		}
		return err
	})
}

func (p *postgres) requireWorkspace(ctx context.Context, id string) error {
	found, err := query[struct{ ID string }](ctx, p, `SELECT id FROM workspaces WHERE id = $1`, id)
	if err == nil && len(found) == 0 {
		return notFound("workspace", id)
	}
	return err
}

func (p *postgres) Files(ctx context.Context, id string) ([]fileInfo, error) {
	files, err := query[fileInfo](ctx, p, `SELECT name, length(content) FROM files WHERE workspace = $1 ORDER BY name`, id)
	if err == nil && len(files) == 0 {
		err = p.requireWorkspace(ctx, id)
	}
	return files, err
}

func (p *postgres) File(ctx context.Context, id, name string) ([]byte, error) {
	found, err := query[struct{ Content []byte }](ctx, p, `SELECT content FROM files WHERE workspace = $1 AND name = $2`, id, name)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, cmp.Or[error](p.requireWorkspace(ctx, id), notFound("file", name))
	}
	return found[0].Content, nil
}

// endsSession reports an error after which the server closes the connection.
func endsSession(e *pgconn.PgError) bool { return e.SeverityUnlocalized == "FATAL" }

// sqlAdvice is the cause and next step for a SQLSTATE, or for its class: its first two characters.
var sqlAdvice = map[string]advice{
	"25006": {"read_only", "check that DATABASE_URL points at the primary"},
	"28":    {"unauthorized", "check the user and password in DATABASE_URL"},
	"40":    {"conflict", "try again"},
	"42":    {"bad_statement", "check its schema, and this user's privileges"},
	"53":    {"exhausted", "check its disk, memory and connection limit"},
	"57014": {"statement_canceled", "check its load and its statement_timeout"},
	"57":    {"unavailable", "wait until it has restarted"},
}

func databaseFailure(err error) *failure {
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	if !answered {
		return database.noReply(err)
	}
	a := cmp.Or(sqlAdvice[refusal.Code], sqlAdvice[fmt.Sprintf("%.2s", refusal.Code)], advice{"sql_error", "read its log"})
	f := database.refusal(a, fmt.Sprintf("SQLSTATE %s: %s", refusal.Code, refusal.Message))
	f.transient = endsSession(refusal)
	return f
}
