-- +goose Up

alter table log_clock rename to log_head;
alter table projection_clock rename to projection_offset;
alter table search_clock rename to search_offset;
alter table log_eras rename to log_generations;
alter index log_eras_pkey rename to log_generations_pkey;
alter table item_guards rename to item_states;
alter index item_guards_pkey rename to item_states_pkey;

alter table log rename era to generation;
alter table log_head rename era to generation;
alter table log_generations rename era to generation;

alter table item_states rename guard to redactor_state;
alter table items rename began to first_seq;
alter index items_run_id_member_began_idx rename to items_run_id_member_first_seq_idx;
alter index items_run_id_role_began_idx rename to items_run_id_role_first_seq_idx;
alter table item_states rename began to first_seq;
alter table item_versions rename began to first_seq;
alter table tool_texts rename began to first_seq;
alter table search_texts rename began to first_seq;
alter table search_blocks rename began to first_seqs;

alter table credentials rename seal to admin_hmac;

alter table executions rename worked to active_time;
alter table executions rename clocked_at to active_time_updated_at;
alter table steps rename brief to encrypted_spec;
alter table steps rename takeovers to takeover_count;
alter table journals rename number to entry_index;
alter table task_hosts rename doomed to kill_requested;

alter table traces rename rooted to has_root;
alter table traces rename abandoned to interrupted;
alter table traces rename due to deadline;
alter index traces_due_idx rename to traces_deadline_idx;
alter table trace_spans rename outline to metadata;
alter table trace_spans rename shown to recorded;
