-- +goose Up
-- A trace whose spans are still arriving. Its rows go when its run ends.
create table traces (
    project   text not null,
    trace_id  text collate "C" not null,
    -- Null until a span with an agent's work arrives.
    run_id    text collate "C" references runs on delete cascade,
    -- Whether the root span has arrived.
    rooted    boolean not null,
    -- Whether the run has been marked as interrupted since the last span.
    abandoned boolean not null default false,
    due       timestamptz not null,
    primary key (project, trace_id)
);
create index on traces (due);
create index on traces (run_id);

create table trace_spans (
    project  text not null,
    trace_id text collate "C" not null,
    span_id  text collate "C" not null,
    outline  bytea not null,
    content  bytea,
    -- Whether the content is in the run's log.
    shown    boolean not null default false,
    primary key (project, trace_id, span_id),
    foreign key (project, trace_id) references traces on delete cascade
);
