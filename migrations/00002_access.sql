-- +goose Up
-- Revoking a token deletes it.
create table tokens (
    id         text collate "C" primary key,
    name       text not null,
    access     text not null,
    project    text not null references projects,
    role       text not null,
    created_at timestamptz not null default now(),
    expires_at timestamptz
);
create index on tokens (created_at, id);

-- The secrets that stand for a token: its own, its browsers' cookies and its unused links.
create table credentials (
    hash       bytea primary key,
    kind       text not null,
    -- The admin token has no row. Its credentials have a seal, which only that token can make.
    token_id   text collate "C" references tokens on delete cascade,
    seal       bytea,
    expires_at timestamptz,
    check ((token_id is null) <> (seal is null))
);
create index on credentials (token_id);
create index on credentials (expires_at);

-- The one data directory that holds this database's files and key.
create table data_directory (
    one boolean primary key default true check (one),
    id  text not null
);
