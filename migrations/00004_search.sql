-- +goose Up
-- The search index follows the log in the background, with one writer at a time.
-- It has no foreign keys, which would lock runs against appends: the writer clears
-- a run when it comes to the log row that marks the run's deletion.

-- Every log row up to this position is indexed or in search_backlog. The row is the writer's lock.
create table search_clock (
    position   bigint not null,
    last_block bigint not null
);
insert into search_clock values (0, 0);

-- The runs whose events from indexed_seq to last_seq are still to be indexed.
create table search_backlog (
    run_id      text collate "C" primary key,
    position    bigint not null,
    indexed_seq int not null,
    last_seq    int not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
create index on search_backlog (position);

-- Case-folded text in pieces that overlap by the longest query, so that one piece
-- holds any match. The run's own title and answer have began 0.
create table search_texts (
    run_id text collate "C" not null,
    began  int not null,
    field  smallint not null,
    block  bigint not null,
    role   text collate "C" not null,
    body   text collate "C" not null,
    primary key (run_id, began, field, block)
) with (toast_tuple_target = 8160);

-- The n-grams of a few kilobytes of one run's pieces. They only narrow a search,
-- so those of a text that has been replaced may stay.
create table search_blocks (
    run_id text collate "C" not null,
    id     bigint not null,
    began  int[] not null,
    grams  int[] not null,
    primary key (run_id, id)
);
alter table search_blocks alter grams set storage external, alter grams set statistics 0;
create index search_grams on search_blocks using gin (grams);
