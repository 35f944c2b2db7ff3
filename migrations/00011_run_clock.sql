-- +goose Up

-- The fold no longer takes a run's start and end from times that are out of range or
-- that the server assigned during a backfill. Only external runs have reported times,
-- so their projections are cleared, and are rebuilt from the log.
update run_states set seq = 0, state = null where run_id in (select id from runs where kind = 'EXTERNAL');
delete from run_checkpoints where run_id in (select id from runs where kind = 'EXTERNAL');
delete from item_versions where run_id in (select id from runs where kind = 'EXTERNAL');
update projection_clock set position = 0;
