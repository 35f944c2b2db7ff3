-- +goose Up

-- A large value is stored as zstd in the compressed column, and its plain column is then empty.
alter table log add compressed_events bytea, add uncompressed_bytes int;
alter table log alter compressed_events set storage external;
alter table tool_texts add compressed_body bytea;
alter table tool_texts alter compressed_body set storage external;

-- A packed run has its event keys and items in packed_commits, in place of event_keys and items.
-- Existing runs are not packed, and new ones are.
alter table runs add is_packed boolean not null default false;
alter table runs alter is_packed set default true;

-- One commit's new keys and items. A null array is empty.
create table packed_commits (
    run_id     text collate "C" not null,
    last_seq   int not null,
    byte_count int not null,
    event_keys text[],
    item_keys  text[] collate "C",
    first_seqs int[],
    roles      text[] collate "C",
    members    text[] collate "C",
    categories text[],
    task_flags boolean[],
    primary key (run_id, last_seq)
);

-- +goose StatementBegin
do $$
begin
    alter table packed_commits alter event_keys set compression lz4, alter item_keys set compression lz4,
        alter roles set compression lz4, alter members set compression lz4, alter categories set compression lz4;
exception when feature_not_supported then
    null;
end $$;
-- +goose StatementEnd

-- Packed items have the status and last_seq of a row of items that is not projected yet.
create view packed_items as
select run_id, item.first_seq, item.key, item.role, item.member, item.category, item.is_task, 'STREAMING'::text as status, 0 as last_seq
from packed_commits,
    unnest(first_seqs, item_keys, roles, members, categories, task_flags) as item (first_seq, key, role, member, category, is_task);

create view all_items as
select run_id, first_seq, key, role, member, category, is_task, status, last_seq from items
union all
select * from packed_items;

-- A packed projection has no checkpoints and no item versions. It is rebuilt once its run is unpacked.
-- Checkpoints are spaced in proportion to their size, so that their total is linear in the run's.
alter table run_states add is_packed boolean not null default false, add next_checkpoint_seq int not null default 0;
alter table run_states alter is_packed set default true;

drop table search_offset, search_backlog, search_texts, search_blocks;

-- The signature is a Bloom filter of the n-grams of some of a run's documents. It is null in the
-- row with ordinal -1, which lists the documents that are still growing.
create table search_blocks (
    run_id     text collate "C" not null,
    ordinal    int not null,
    text_bytes int not null,
    signature  bytea,
    documents  int[] not null,
    primary key (run_id, ordinal)
) with (toast_tuple_target = 8160);
alter table search_blocks alter signature set storage plain;

-- The projector now builds the search index, so every run is projected again in the background.
truncate run_checkpoints, item_versions, projection_retries;
update run_states set seq = 0, state = null;
update projection_offset set position = 0;
