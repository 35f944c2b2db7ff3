-- +goose Up
-- Runs whose projection up to seq failed. projection_clock advances past them.
create table projection_retries (
    run_id        text collate "C" primary key references run_states on delete cascade,
    seq           int not null,
    failure_count int not null default 0,
    retry_at      timestamptz not null default now()
);

-- After a failure to index a run, the indexer skips it until retry_at.
alter table search_backlog
    add failure_count int not null default 0,
    add retry_at      timestamptz not null default '-infinity';
