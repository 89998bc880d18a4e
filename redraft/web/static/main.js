// Shows the view that the address names. A view returns once it is drawn, and lives until its
// signal is aborted.

import { el } from "./lib/dom.js";
import { visitMemory } from "./lib/memory.js";
import { empty } from "./parts/widgets.js";
import { watchFleet } from "./parts/fleet.js";
import { batchView } from "./views/batch.js";
import { batchesView } from "./views/batches.js";
import { inboxView } from "./views/inbox.js";
import { newBatchView } from "./views/new-batch.js";
import { newRunView } from "./views/new-run.js";
import { runView } from "./views/run.js";
import { runsView } from "./views/runs.js";
import { trustView } from "./views/trust.js";
import { usageView } from "./views/usage.js";

const VIEWS = new Map([
  ["runs", runsView],
  ["runs/id", runView],
  ["new", newRunView],
  ["new-batch", newBatchView],
  ["review", inboxView],
  ["batches", batchesView],
  ["batches/id", batchView],
  ["trust", trustView],
  ["usage", usageView],
]);

const main = document.getElementById("view");
let leaving = new AbortController();

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
  const [section, id] = (path || "runs").split("/");
  for (const link of document.querySelectorAll("nav [data-section]")) {
    link.ariaCurrent = link.dataset.section === section ? "page" : null;
  }
  const root = el("div");
  const memory = visitMemory();
  main.replaceChildren(root);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  try {
    const view = VIEWS.get(id ? `${section}/id` : section);
    if (!view) throw new Error("There is no such page.");
    await view({
      root,
      id: id && decodeURIComponent(id),
      query: new URLSearchParams(search),
      memory,
      signal,
    });
    if (!signal.aborted) keepPlace(memory, signal);
  } catch (error) {
    if (signal.aborted) return;
    leaving.abort();
    const again = el("button.button", { onclick: show }, "Try again");
    root.replaceChildren(
      el("h1.unseen", "Error"),
      empty("This cannot be shown", error.message, again),
    );
  }
}

/** The browser would scroll back before the view has anything in it. */
function keepPlace(memory, signal) {
  if (memory.values.scroll) scrollTo(0, memory.values.scroll);
  const save = () => memory.set({ scroll: scrollY });
  signal.addEventListener("abort", save);
  addEventListener("pagehide", save, { signal });
}

history.scrollRestoration = "manual";
addEventListener("hashchange", show);
show();
watchFleet();
