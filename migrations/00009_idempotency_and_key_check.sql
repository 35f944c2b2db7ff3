-- +goose Up

-- A ciphertext that only the data directory's key decrypts.
alter table data_directory add key_check bytea;

-- One row for each committed mutation that had an idempotency key.
create table idempotency_keys (
    key_hash     bytea primary key,
    request_hash bytea not null,
    run_id       text collate "C" not null references runs on delete cascade
);
create index on idempotency_keys (run_id);
