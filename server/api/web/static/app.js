// Starts the WASM app, and exposes the browser APIs that are impractical to call from Go as window.squadwatch.
"use strict";

(() => {
  const baseURL = new URL(".", document.currentScript.src);
  const root = document.documentElement;

  // "/#/s/…" is the same page as "/s/…".
  function redirectHashRoute() {
    const target = location.hash.startsWith("#/") && new URL(location.hash.slice(1), location.origin);
    if (!target || target.origin !== location.origin) return false;
    location.replace(target);
    return true;
  }
  addEventListener("hashchange", redirectHashRoute);
  if (redirectHashRoute()) return;

  // sessionStorage holds drafts and GraphiQL queries, so it is cleared when the viewer changes.
  const { viewer } = root.dataset;
  if (viewer && viewer !== sessionStorage.getItem("viewer")) {
    sessionStorage.clear();
    sessionStorage.setItem("viewer", viewer);
  }
  // Reload a page restored from the back/forward cache, since its login may have ended.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  if (!window.Go) return;

  // navigator.serviceWorker is defined only on HTTPS and localhost.
  const workerContainer = navigator.serviceWorker;
  const postToWorker = (message) => workerContainer?.ready.then(({ active }) => active.postMessage(message));

  async function listFiles(entry) {
    if (entry.isFile) {
      const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
      return [{ path: entry.fullPath.slice(1), file }];
    }
    const reader = entry.createReader();
    const files = [];
    for (;;) {
      const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
      if (batch.length === 0) return files;
      for (const child of batch) files.push(...(await listFiles(child)));
    }
  }

  // Hidden files in a directory (.git, .env, .DS_Store) are skipped.
  const isVisible = ({ path }) => !path.includes("/.");

  // Yields a range for each case-insensitive match of text in the text nodes under element.
  function* findRanges(text, element) {
    const pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu");
    const nodes = document.createNodeIterator(element, NodeFilter.SHOW_TEXT);
    for (let node; (node = nodes.nextNode());) {
      for (const { index, 0: { length } } of node.data.matchAll(pattern)) {
        yield new StaticRange({ startContainer: node, startOffset: index, endContainer: node, endOffset: index + length });
      }
    }
  }
  const maxHighlights = 1000;
  let highlightObserver;

  window.squadwatch = {
    signalReady() {
      root.dataset.ready = "";
      if (focusedSelector) document.querySelector(focusedSelector)?.focus();
      workerContainer?.register("/sw.js").catch((error) => console.warn("Service worker registration failed; offline caching is disabled:", error));
    },

    copy(text) {
      if (navigator.clipboard) return void navigator.clipboard.writeText(text);
      // Plain HTTP has no clipboard API.
      document.addEventListener("copy", (event) => {
        event.clipboardData.setData("text/plain", text);
        event.preventDefault();
      }, { once: true });
      document.execCommand("copy");
    },

    // Highlights text in the elements that match selector, and updates on DOM mutations. An empty text clears the highlights.
    mark(selector, text) {
      highlightObserver?.disconnect();
      CSS.highlights?.delete("search");
      if (!text || !CSS.highlights) return;
      const updateHighlights = () => {
        const highlight = new Highlight();
        for (const element of document.querySelectorAll(selector)) {
          for (const range of findRanges(text, element)) if (highlight.add(range).size >= maxHighlights) break;
        }
        CSS.highlights.set("search", highlight);
      };
      highlightObserver = new MutationObserver(updateHighlights);
      highlightObserver.observe(document.body, { subtree: true, childList: true, attributeFilter: ["open"] });
      updateHighlights();
    },

    async listSelectedFiles(input) {
      const files = [...input.files].map((file) => ({ path: file.webkitRelativePath || file.name, file }));
      input.value = "";
      return files.filter(isVisible);
    },

    async listDroppedFiles(transfer) {
      const items = [...transfer.items].filter((item) => item.kind === "file").map((item) => {
        const entry = item.webkitGetAsEntry();
        const file = item.getAsFile();
        return entry?.isDirectory ? listFiles(entry) : { path: file.name, file };
      });
      return (await Promise.all(items)).flat().filter(isVisible);
    },

    // Resolves to an error message, or to "" on success. It uses XMLHttpRequest because fetch reports no upload progress.
    uploadFile(url, file, onProgress) {
      return new Promise((resolve) => {
        const request = new XMLHttpRequest();
        request.open("PUT", url);
        request.responseType = "json";
        request.upload.onprogress = (event) => onProgress(event.loaded);
        request.onload = () => resolve(request.status < 300 ? "" : request.response?.errors?.[0]?.message ?? `HTTP ${request.status}`);
        request.onerror = () => resolve("the file could not be read, or the connection was lost");
        request.send(file);
      });
    },

    hasServiceWorker: () => Boolean(workerContainer?.controller),
    saveRun: (path) => postToWorker({ save: path }),
    deleteSavedRun: (id) => postToWorker({ forget: id }),

    // Resolves to JSON: the runs that sw.js has saved, newest first.
    async listSavedRuns() {
      const responses = (await (await window.caches?.open("runs"))?.matchAll()) ?? [];
      return JSON.stringify(responses.filter(({ headers }) => headers.has("Squadwatch-Title")).reverse().map(({ url, headers }) => ({
        path: new URL(url).pathname,
        title: decodeURIComponent(headers.get("Squadwatch-Title")),
        savedAt: new Date(headers.get("Date")),
      })));
    },
  };

  // The WASM app replaces the prerendered DOM, so the focused input is recorded here and refocused afterwards.
  let focusedSelector;
  const go = new Go();
  WebAssembly.instantiateStreaming(fetch(new URL("app.wasm", baseURL)), go.importObject).then(({ instance }) => {
    focusedSelector = [".composer textarea", "[data-search]"].find((selector) => document.activeElement.matches(selector));
    return go.run(instance);
  });
})();
