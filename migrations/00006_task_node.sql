-- +goose Up

-- The node that last started a background task of the run. While it lives it gets
-- the run's steps, since only there can a model read its tasks or reach their ports.
alter table executions add task_node text;
