// Keeping a view current, by polling or by a run's events. Both rest while the tab is hidden.

import { runPath, send } from "./api.js";

const POLL_MS = 2000;
const RECONNECT_MS = 1000;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function visible() {
  while (document.hidden) {
    await new Promise((resolve) =>
      document.addEventListener("visibilitychange", resolve, { once: true }),
    );
  }
}

/** Refresh now, which may throw, and then until the signal. The banner reports an outage. */
export async function poll(signal, refresh) {
  await refresh();
  (async () => {
    for (;;) {
      await sleep(POLL_MS);
      await visible();
      if (signal?.aborted) return;
      await refresh().catch(() => {});
    }
  })();
}

/**
 * Hand each group of events to `take`, until the last. If `take` throws, or the stream breaks, it
 * resumes after the last group taken. (EventSource cannot send the token.)
 */
export async function follow(runId, signal, take) {
  let last = 0;
  while (!signal.aborted) {
    await visible();
    // A browser allows six connections to a server, so hidden tabs must not hold one each.
    const attempt = new AbortController();
    const stop = () => attempt.abort();
    signal.addEventListener("abort", stop, { signal: attempt.signal });
    document.addEventListener("visibilitychange", stop, { signal: attempt.signal });
    try {
      signal.throwIfAborted();
      const options = { signal: attempt.signal, headers: { "Last-Event-ID": last } };
      const answer = await send(`${runPath(runId)}/events`, options);
      if (answer.status === 204) return;
      for await (const events of groups(answer.body)) {
        await take(events);
        last = events.at(-1).id;
        if (events.at(-1).type === "run.ended") return;
      }
    } catch (error) {
      if (error.status === 404) return;
    } finally {
      stop();
    }
    await sleep(RECONNECT_MS);
  }
}

async function* groups(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece; !(piece = await reader.read()).done;) {
    const lines = (unfinished + piece.value).split("\n");
    unfinished = lines.pop();
    const data = lines.filter((line) => line.startsWith("data:"));
    if (data.length) yield data.map((line) => JSON.parse(line.slice(5)));
  }
}
