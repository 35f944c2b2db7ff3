import { createGraphiQLFetcher } from "@graphiql/toolkit";
import { GraphiQL } from "graphiql";
import "graphiql/graphiql.css";
import { createClient } from "graphql-ws";
import { createElement } from "react";
import { createRoot } from "react-dom/client";
import { applyAccessibilityFixes } from "./accessibility.js";
import "./theme.css";

const examples = await (await fetch(new URL("examples.graphql", import.meta.url))).text();
const wsClient = createClient({ url: `${location.origin.replace(/^http/, "ws")}/graphql` });

const container = document.body.appendChild(document.createElement("main"));
applyAccessibilityFixes(container);
createRoot(container).render(createElement(GraphiQL, {
  fetcher: createGraphiQLFetcher({ url: "/graphql", wsClient, enableIncrementalDelivery: false }),
  // Examples are separated by a blank line followed by a comment.
  defaultTabs: examples.split(/\n\n(?=#)/).map((query) => ({ query })),
  forcedTheme: document.documentElement.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"),
  // Queries and results may be private, so they are stored only until the tab closes.
  storage: sessionStorage,
}));
