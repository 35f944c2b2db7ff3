schema: [schema.graphql]

exec:
  package: generated
  filename: graph/generated/generated.go
  # Unbounded, one long list would take every database connection, and hold each element's reads in memory at once.
  worker_limit: 8

model:
  package: model
  filename: graph/model/generated.go

# Resolvers are written by hand in graph/, and graph/limits.go works out a query's cost.
omit_complexity: true
omit_root_models: true
omit_gqlgen_version_in_file_notice: true
skip_mod_tidy: true
skip_validation: true

autobind: [squadwatch/graph/model]

models:
  ID: { model: github.com/99designs/gqlgen/graphql.ID }
  Int: { model: github.com/99designs/gqlgen/graphql.Int }
  JSON: { model: squadwatch/graph/model.JSON }

  Access: { model: squadwatch/server/api/auth.Access }
  ApprovalStatus: { model: squadwatch/shared/fold.ApprovalStatus }
  Category: { model: squadwatch/shared/event.Category }
  ItemStatus: { model: squadwatch/shared/fold.ItemStatus }
  Limit: { model: squadwatch/shared/event.Limit }
  MemberSource: { model: squadwatch/shared/event.Source }
  MemberStatus: { model: squadwatch/shared/event.MemberStatus }
  RunKind: { model: squadwatch/server/eventlog/store.RunKind }
  RunStatus: { model: squadwatch/shared/event.RunStatus }
  TaskStatus: { model: squadwatch/shared/event.TaskStatus }
  ToolStatus: { model: squadwatch/shared/event.ToolStatus }

  Activity: { model: squadwatch/shared/fold.Activity }
  Usage: { model: squadwatch/shared/fold.Usage }
  WindowInput: { model: squadwatch/shared/fold.Window }

  EventInput: { model: squadwatch/shared/event.Event }
  CallInput: { model: squadwatch/shared/event.CallRef }
  DetailInput: { model: squadwatch/shared/event.Detail }
  MemberInput: { model: squadwatch/shared/event.Member }
  PhaseInput: { model: squadwatch/shared/event.Phase }
  StepInput: { model: squadwatch/shared/event.Step }
  StopInput: { model: squadwatch/shared/event.Stop }
  SummaryInput: { model: squadwatch/shared/event.Summary }
  TaskInput: { model: squadwatch/shared/event.Task }
  ToolInput: { model: squadwatch/shared/event.Tool }
  UsageInput: { model: squadwatch/shared/event.Usage }
