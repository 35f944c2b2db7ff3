// Follows one run with each standard client, and audits GraphQL over HTTP.
import assert from "node:assert/strict";
import { ApolloClient, HttpLink, InMemoryCache, gql } from "@apollo/client";
import { GraphQLWsLink } from "@apollo/client/link/subscriptions";
import { buildClientSchema, getIntrospectionQuery } from "graphql";
import { auditServer } from "graphql-http";
import { createClient as createSSEClient } from "graphql-sse";
import { createClient as createWSClient } from "graphql-ws";
import WebSocket from "ws";

const url = `${process.env.SQUADWATCH_URL}/graphql`;
const headers = { Authorization: `Bearer ${process.env.SQUADWATCH_TOKEN}` };
const watch = `subscription Watch($runId: ID) {
  processItems(runId: $runId) { cursor changes { delta replace item { key } } } }`;

const socket = (connectionParams = headers) =>
  createWSClient({ url: url.replace("http", "ws"), webSocketImpl: WebSocket, connectionParams, retryAttempts: 0 });
const apollo = new ApolloClient({ link: new HttpLink({ uri: url, headers }), cache: new InMemoryCache() });
const mutate = async (text, variables) => (await apollo.mutate({ mutation: gql(text), variables })).data;

const clients = {
  "graphql-ws": (variables, sink) => socket().subscribe({ query: watch, variables }, sink),
  "graphql-sse": (variables, sink) => createSSEClient({ url, headers }).subscribe({ query: watch, variables }, sink),
  apollo: (variables, sink) =>
    new ApolloClient({ link: new GraphQLWsLink(socket()), cache: new InMemoryCache() })
      .subscribe({ query: gql(watch), variables })
      .subscribe(sink),
};

for (const [name, subscribe] of Object.entries(clients)) {
  const runId = (await mutate(`mutation { openRun(input: { title: "${name}" }) { id } }`)).openRun.id;
  const append = (delta) =>
    mutate(`mutation ($runId: ID!, $events: [EventInput!]!) { appendEvents(runId: $runId, events: $events) { lastSeq } }`, {
      runId,
      events: [{ detail: { category: "STEP_OUTPUT", role: "writer", stepId: "s", itemId: "i", delta } }],
    });
  // Each message makes the run take its next step.
  const steps = [() => append("抹茶"), () => append("\n🍵"), () => mutate(`mutation { finishRun(runId: "${runId}", status: SUCCEEDED) { id } }`)];
  const texts = {};
  await new Promise((complete, error) => {
    const next = ({ data }) => {
      for (const { delta, replace, item } of data.processItems.changes) texts[item.key] = replace ? delta : texts[item.key] + delta;
      steps.shift()?.().catch(error);
    };
    subscribe({ runId }, { next, error, complete });
  });
  assert.deepEqual(Object.values(texts), ["抹茶\n🍵"], name);
}

const missing = { query: watch, variables: { runId: "none" } };
await assert.rejects(socket().iterate(missing).next(), (errors) => errors[0].extensions.code === "NOT_FOUND");
assert.equal((await createSSEClient({ url, headers }).iterate(missing).next()).value.errors[0].extensions.code, "NOT_FOUND");
await assert.rejects(socket({ Authorization: "Bearer wrong" }).iterate(missing).next(), (closed) => closed.code === 4403);
await assert.rejects(socket({}).iterate(missing).next(), (closed) => closed.code === 4403);
buildClientSchema((await socket().iterate({ query: getIntrospectionQuery() }).next()).value.data);

const fetchFn = (input, init = {}) => fetch(input, { ...init, headers: { ...init.headers, ...headers } });
const audits = (await auditServer({ url, fetchFn })).filter(({ name }) => !name.startsWith("MAY"));
assert.ok(audits.length > 30);
assert.deepEqual(audits.filter(({ status }) => status !== "ok").map(({ name, reason }) => `${name}: ${reason}`), []);
process.exit(0);
