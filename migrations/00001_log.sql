-- +goose Up
create table projects (
    name text primary key
);
insert into projects values ('default');

create table sessions (
    id         text collate "C" primary key,
    project    text not null references projects,
    title      text not null,
    created_at timestamptz not null default now(),
    updated_at timestamptz not null default now()
);
create index on sessions (updated_at, id);
create index on sessions (project, updated_at, id);

-- A run's row is the lock under which its events are numbered. Every append
-- updates it, so last_seq and recorded_at stay unindexed and pages keep room.
create table runs (
    id          text collate "C" primary key,
    project     text not null references projects,
    session_id  text collate "C" not null references sessions,
    kind        text not null,
    key         text,
    created_at  timestamptz not null,
    -- These four repeat what the log says, for filters.
    title       text not null default '',
    squad       text not null default '',
    roles       text[] not null default '{}',
    status      text not null default 'RUNNING',
    last_seq    int not null default 0,
    recorded_at timestamptz not null default now()
) with (fillfactor = 70);
create unique index on runs (project, key) where key is not null;
create index on runs (created_at, id);
create index on runs (project, created_at, id);
create index on runs (status, created_at, id);
create index on runs (squad, created_at, id);
create index on runs (session_id, created_at, id);

-- An append that names a step and an epoch is refused once the epoch has moved on.
create table steps (
    run_id  text collate "C" not null references runs on delete cascade,
    step_id text not null,
    epoch   int not null default 0,
    primary key (run_id, step_id)
);

-- The tables that appends and projections insert into have no foreign keys,
-- which would cost a lookup a row. Deleting a run clears them by name.

-- The log. A row holds consecutive events of one run, one JSON object a line.
-- Rows become visible in the order of their positions, which have no gaps
-- except where a run was deleted; a deleted run leaves one row without events.
create table log (
    position  bigint primary key,
    era       bigint not null,
    project   text not null,
    run_id    text collate "C" not null,
    first_seq int not null,
    last_seq  int not null,
    events    text,
    unique (run_id, last_seq)
) with (toast_tuple_target = 8160);

-- Every commit ends by raising the position, which orders commits across runs.
create table log_clock (
    position bigint not null,
    era      bigint not null
);
insert into log_clock values (0, 0);

-- Each start of a node begins an era with a random id. A restored database
-- goes on in a new era, so a cursor past its era's end is from a lost future.
create table log_eras (
    era           bigint primary key,
    last_position bigint not null
);

create table event_keys (
    run_id text collate "C" not null,
    key    text collate "C" not null,
    primary key (run_id, key)
);

-- An append inserts an item's row; only the projection updates it.
create table items (
    run_id   text collate "C" not null,
    began    int not null,
    key      text collate "C" not null,
    role     text collate "C" not null,
    member   text collate "C" not null,
    category text not null,
    is_task  boolean not null,
    status   text not null default 'STREAMING',
    last_seq int not null default 0,
    primary key (run_id, began),
    unique (run_id, key)
) with (fillfactor = 80);
create index on items (run_id, member, began);
create index on items (run_id, role, began);

-- What an append must know about an item's past. Most items have no row.
create table item_guards (
    run_id    text collate "C" not null,
    began     int not null,
    -- The state of the secret matcher at the end of the item's text.
    guard     text not null,
    discarded boolean not null,
    primary key (run_id, began)
);

-- The whole of a tool input or output that the log holds cut.
create table tool_texts (
    run_id text collate "C" not null,
    began  int not null,
    field  text not null,
    seq    int not null,
    body   bytea not null,
    primary key (run_id, began, field, seq)
);

-- Projections: the fold's results, stored with the seq they reflect.
create table run_states (
    run_id text collate "C" primary key references runs on delete cascade,
    seq    int not null default 0,
    state  text
) with (fillfactor = 70);

create table run_checkpoints (
    run_id text collate "C" not null,
    seq    int not null,
    at     timestamptz not null,
    state  text not null,
    primary key (run_id, seq)
);

-- An item as of seq. Its text is the chunks from text_seq on, joined, so a
-- growing text is never rewritten.
create table item_versions (
    run_id   text collate "C" not null,
    began    int not null,
    seq      int not null,
    text_seq int not null,
    head     text not null,
    chunk    bytea not null,
    primary key (run_id, began, seq)
);

-- Every log row up to this position has been projected.
create table projection_clock (
    position bigint not null
);
insert into projection_clock values (0);

-- The default compression costs more than the rest of a large append.
-- +goose StatementBegin
do $$
begin
    alter table log alter events set compression lz4;
    alter table run_states alter state set compression lz4;
    alter table run_checkpoints alter state set compression lz4;
    alter table item_versions alter chunk set compression lz4;
    alter table tool_texts alter body set compression lz4;
exception when feature_not_supported then
    null;
end $$;
-- +goose StatementEnd
