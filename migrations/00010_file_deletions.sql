-- +goose Up

-- Deleted runs and sessions whose files may still be in the data directory.
-- Triggers insert the rows, so each commits with the deletion that it records.
create table file_deletions (
    owner_table text not null check (owner_table in ('runs', 'sessions')),
    owner_id    text not null,
    deleted_at  timestamptz not null default now(),
    due_at      timestamptz not null default now(),
    primary key (owner_table, owner_id)
);
create index on file_deletions (due_at);

-- +goose StatementBegin
create function queue_file_deletion() returns trigger language plpgsql as $$
begin
    insert into file_deletions (owner_table, owner_id) values (tg_table_name, old.id) on conflict do nothing;
    return null;
end
$$;
-- +goose StatementEnd

-- An external run has no files.
create trigger queue_file_deletion after delete on runs
    for each row when (old.kind <> 'EXTERNAL') execute function queue_file_deletion();
create trigger queue_file_deletion after delete on sessions
    for each row execute function queue_file_deletion();
