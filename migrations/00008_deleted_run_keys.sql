-- +goose Up

-- The SHA-256 of each deleted external run's key, so that importers do not create the run again.
create table deleted_run_keys (
    project  text not null,
    key_hash bytea not null,
    primary key (project, key_hash)
);
