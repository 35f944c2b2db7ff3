// The service worker. It fetches pages network-first. If the server is unreachable, it serves
// the cached pages of runs that the current viewer has opened. The cache is deleted when the viewer changes.
"use strict";

const STATIC_CACHE = "static-{{build}}";
const STATIC_PREFIX = "/static/{{build}}/";
const OFFLINE_PATH = "/static/offline";
const STATIC_FILES = ["app.css", "app.js", "wasm_exec.js", "app.wasm", "icon.svg", "chevron.svg"];

const RUNS_CACHE = "runs";
const MAX_CACHED_RUNS = 50;
// OWNER_KEY is the entry in RUNS_CACHE that holds the id of the viewer who owns the cache.
const OWNER_KEY = "/owner";
// LOGOUT_PENDING is the owner from a logout request until the server confirms it.
const LOGOUT_PENDING = "logout-pending";
const RUN_PATH_PATTERN = /^\/s\/[^/]+\/run\/[^/]+\/agents/;
// A reverse proxy responds with one of these statuses when the server is down.
const GATEWAY_ERROR_STATUSES = [502, 503, 504];

self.addEventListener("install", (event) => {
  event.waitUntil((async () => {
    await (await caches.open(STATIC_CACHE)).addAll([OFFLINE_PATH, ...STATIC_FILES.map((name) => STATIC_PREFIX + name)]);
    await self.skipWaiting();
  })());
});

self.addEventListener("activate", (event) => {
  event.waitUntil((async () => {
    for (const name of await caches.keys()) {
      if (name !== STATIC_CACHE && name !== RUNS_CACHE) await caches.delete(name);
    }
    await self.clients.claim();
  })());
});

self.addEventListener("fetch", (event) => {
  const { request } = event;
  const { pathname } = new URL(request.url);
  if (request.method === "POST" && pathname === "/logout") {
    // Delete the cached runs even if the logout request fails.
    event.respondWith(changeOwner(LOGOUT_PENDING).then(() => completePendingLogout()).then(() => Response.redirect("/login", 303)));
  } else if (request.method !== "GET") {
    return;
  } else if (request.mode === "navigate") {
    if (!pathname.startsWith("/api/")) {
      const page = fetchPage(request, pathname);
      event.respondWith(page);
      event.waitUntil(page.then(pruneDeletedRuns).catch(() => {})); // The next navigation retries.
    }
  } else if (/^\/static\/[^/]+\/./.test(pathname)) {
    event.respondWith(fetchStaticFile(request, pathname));
  }
});

self.addEventListener("message", (event) => {
  if (event.data.save) event.waitUntil(cacheRun(event.data.save).catch(() => {})); // On failure the previously cached page remains.
  if (event.data.forget) event.waitUntil(deleteCachedRuns((path) => path.includes(`/run/${event.data.forget}/`)));
});

async function isLogoutPending() {
  return (await (await caches.match(OWNER_KEY, { cacheName: RUNS_CACHE }))?.text()) === LOGOUT_PENDING;
}

// completePendingLogout sends a pending logout request. It returns false if the logout is still pending.
async function completePendingLogout() {
  if (!(await isLogoutPending())) return true;
  const response = await fetch("/logout", { method: "POST", redirect: "manual" }).catch(() => undefined);
  if (!response || response.status >= 500) return false; // A retry cannot fix any other refusal.
  await changeOwner("nobody");
  return true;
}

// pruneDeletedRuns deletes the cached pages of runs that no longer exist on the server.
async function pruneDeletedRuns() {
  const paths = (await (await caches.open(RUNS_CACHE)).keys()).map(({ url }) => new URL(url).pathname).filter((path) => RUN_PATH_PATTERN.test(path));
  if (paths.length === 0) return;
  const fields = paths.map((path, index) => `run${index}: run(id: ${JSON.stringify(path.split("/")[4])}) { id }`);
  const response = await fetch("/graphql", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ query: `{ ${fields.join(" ")} }` }) });
  const { data, errors = [] } = await response.json();
  if (errors.some((error) => error.extensions?.code !== "NOT_FOUND")) return;
  await deleteCachedRuns((path) => data?.[`run${paths.indexOf(path)}`] === null);
}

async function fetchPage(request, pathname) {
  const response = (await completePendingLogout()) ? await fetch(request).catch(() => undefined) : undefined;
  const viewer = response?.headers.get("Squadwatch-Viewer");
  const runPath = RUN_PATH_PATTERN.exec(pathname)?.[0];
  if (viewer) {
    await changeOwner(viewer);
    if (response.status === 404) await deleteCachedRuns((path) => path === runPath);
  } else if (!response || GATEWAY_ERROR_STATUSES.includes(response.status)) {
    return (runPath && (await caches.match(runPath, { cacheName: RUNS_CACHE }))) || (await caches.match(OFFLINE_PATH)) || Response.error();
  }
  return response;
}

// A cached page may refer to the files of an earlier build. Those fall back to this build's files.
async function fetchStaticFile(request, pathname) {
  const response = (await caches.match(request, { ignoreVary: true })) ?? (await fetch(request).catch(() => Response.error()));
  return response.ok ? response : (await caches.match(STATIC_PREFIX + pathname.split("/").pop(), { ignoreVary: true })) ?? response;
}

// ownerGeneration counts the changes of owner, so that a response fetched during one is discarded.
let ownerGeneration = 0;

async function changeOwner(viewer) {
  const owner = await caches.match(OWNER_KEY, { cacheName: RUNS_CACHE });
  if ((await owner?.text()) === viewer) return;
  ownerGeneration++;
  await caches.delete(RUNS_CACHE);
  await (await caches.open(RUNS_CACHE)).put(OWNER_KEY, new Response(viewer));
}

async function cacheRun(path) {
  const initialGeneration = ownerGeneration;
  if (await isLogoutPending()) return;
  const response = await fetch(path, { headers: { "Squadwatch-Copy": "1" }, redirect: "error" });
  if (!response.ok || initialGeneration !== ownerGeneration) return;
  await changeOwner(response.headers.get("Squadwatch-Viewer"));
  await (await caches.open(RUNS_CACHE)).put(path, response);
  await deleteCachedRuns((_, newerPageCount) => newerPageCount >= MAX_CACHED_RUNS);
  // The viewer's language and theme may have changed since this page was stored.
  await (await caches.open(STATIC_CACHE)).add(OFFLINE_PATH);
}

// deleteCachedRuns deletes the cached pages for which shouldDelete(path, newerPageCount) returns true.
async function deleteCachedRuns(shouldDelete) {
  const cache = await caches.open(RUNS_CACHE);
  const paths = (await cache.keys()).map(({ url }) => new URL(url).pathname).filter((path) => path !== OWNER_KEY);
  await Promise.all(paths.reverse().filter(shouldDelete).map((path) => cache.delete(path)));
}
