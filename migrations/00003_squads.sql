-- +goose Up

-- A node is alive until its lease expires. Its id is that of its River client.
create table nodes (
    id         text primary key,
    expires_at timestamptz not null
);

-- What a run that this server executes needs beside its log. Here and below,
-- bytea is encrypted with the data directory's key, and no API serves it.
create table executions (
    run_id     text collate "C" primary key references runs on delete cascade,
    -- The task as it was given, before redaction, and what came before it.
    request    bytea not null,
    max_turns  int not null,
    max_tokens bigint not null,
    max_time   interval not null,
    turns      int not null default 0,
    -- Working time, which nodes add to while they hold one of the run's steps.
    worked     interval not null default '0',
    clocked_at timestamptz not null default now()
) with (fillfactor = 70);

alter table steps
    -- The River job of the present epoch. Null while the step waits, and after its end.
    add job_id    bigint,
    -- How often the step has been taken over since it last made progress.
    add takeovers int not null default 0,
    add brief     bytea,
    add output    bytea;
create index on steps (job_id) where job_id is not null;

-- Append-only lists within a step: each member's model history, and the messages sent to it.
create table journals (
    run_id  text collate "C" not null references runs on delete cascade,
    step_id text collate "C" not null,
    name    text collate "C" not null,
    number  int not null,
    entry   bytea not null,
    primary key (run_id, step_id, name, number)
);

-- Where each background task that still runs is.
create table task_hosts (
    run_id  text collate "C" not null references runs on delete cascade,
    task_id text not null,
    node_id text not null,
    doomed  boolean not null default false,
    primary key (run_id, task_id)
);
