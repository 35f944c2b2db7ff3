// The benchmark peer: what a team would build today for GraphQL subscriptions on
// LISTEN/NOTIFY, in PostGraphile 5. It answers OpenRun, Append and Watch from
// ../operations.go. It is given every advantage: a batch is one INSERT, the
// frame rides in the NOTIFY payload so that delivery reads nothing, and it keeps no
// folded state, checks no token and offers no resume.
//
// Needs Node.js 26 or newer:  npm install && DATABASE_URL=... PORT=5678 node server.mjs
import { createServer } from "node:http";
import pg from "pg";
import { postgraphile } from "postgraphile";
import { makePgService } from "postgraphile/adaptors/pg";
import { context, lambda, listen, sideEffect } from "postgraphile/grafast";
import { grafserv } from "postgraphile/grafserv/node";
import { PostGraphileAmberPreset } from "postgraphile/presets/amber";
import { extendSchema, gql } from "postgraphile/utils";

const connectionString = process.env.DATABASE_URL;
const pool = new pg.Pool({ connectionString, max: 16 });
await pool.query(`
  create schema if not exists peer;
  create schema if not exists peer_api;
  create table if not exists peer.runs (id uuid primary key default gen_random_uuid(), title text, last_seq int not null default 0);
  create table if not exists peer.events (run_id uuid, seq int, payload jsonb, primary key (run_id, seq))`);

const APPEND = {
  name: "append",
  text: `with run as (update peer.runs set last_seq = last_seq + jsonb_array_length($2) where id = $1 returning last_seq),
    added as (insert into peer.events select $1, last_seq - jsonb_array_length($2) + n, e
      from run, jsonb_array_elements($2) with ordinality as t(e, n) returning seq, payload)
    select max(seq) as "lastSeq" from added, pg_notify('run_' || $1, json_build_object('seq', seq, 'detail', payload->'detail')::text)`,
};

function toBatch(payload) {
  const { seq, detail: d } = JSON.parse(payload);
  const item = { key: `${d.stepId}/${d.itemId}`, role: d.role, category: d.category, status: "STREAMING" };
  return { cursor: String(seq), changes: [{ delta: d.delta, replace: false, item }] };
}

const contract = extendSchema(() => ({
  typeDefs: gql`
    enum Category { AGENT_THOUGHT TOOL_CALL STEP_OUTPUT LOG }
    input OpenRunInput { title: String! }
    input DetailInput { category: Category!, role: String!, stepId: String!, itemId: String!, delta: String, done: Boolean }
    input EventInput { key: String, detail: DetailInput }
    type Run { id: ID! }
    type Appended { lastSeq: Int! }
    type ProcessItem { key: String!, role: String!, category: Category!, status: String! }
    type ProcessChange { delta: String!, replace: Boolean!, item: ProcessItem! }
    type ProcessBatch { cursor: String!, changes: [ProcessChange!]! }
    extend type Mutation {
      openRun(input: OpenRunInput!): Run!
      appendEvents(runId: ID!, events: [EventInput!]!): Appended!
    }
    extend type Subscription { processItems(runId: ID, role: String, after: String): ProcessBatch! }
  `,
  objects: {
    Mutation: {
      plans: {
        openRun: (_, args) =>
          sideEffect(args.getRaw(["input", "title"]), async (title) =>
            (await pool.query("insert into peer.runs (title) values ($1) returning id", [title])).rows[0]),
        appendEvents: (_, args) =>
          sideEffect([args.getRaw("runId"), args.getRaw("events")], async ([id, events]) =>
            (await pool.query({ ...APPEND, values: [id, JSON.stringify(events)] })).rows[0]),
      },
    },
    Subscription: {
      plans: {
        processItems: {
          subscribePlan: (_, args) =>
            listen(context().get("pgSubscriber"), lambda(args.getRaw("runId"), (id) => `run_${id}`), ($e) => lambda($e, toBatch, true)),
          plan: ($batch) => $batch,
        },
      },
    },
  },
}));

const app = postgraphile({
  extends: [PostGraphileAmberPreset],
  plugins: [contract],
  pgServices: [makePgService({ connectionString, schemas: ["peer_api"], pubsub: true })],
  grafserv: { websockets: true, graphiql: false, maxRequestLength: 1 << 24 },
});
await app.getSchema();
const server = createServer();
await app.createServ(grafserv).addTo(server);
server.listen(Number(process.env.PORT ?? 5678), "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/graphql`));
