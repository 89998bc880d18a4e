// Calls to the HTTP API. Paths are relative, so the page also works under a proxy's prefix.

import { askForToken, authorization, currentToken } from "./token.js";

export const runPath = (id) => `runs/${encodeURIComponent(id)}`;
export const batchPath = (id) => `batches/${encodeURIComponent(id)}`;

export function withQuery(path, values) {
  const query = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value)));
  return query ? `${path}?${query}` : path;
}

/** A successful Response. An error has the server's words, and its `status` if it answered. */
export async function send(path, options = {}) {
  for (;;) {
    const token = currentToken();
    const headers = { ...options.headers, ...authorization(token) };
    const answer = await fetch(`v1/${path}`, { ...options, headers }).catch((error) => {
      throw options.signal?.aborted ? error : new Error("The server cannot be reached.");
    });
    if (answer.ok) return answer;
    if (answer.status !== 401) {
      const problem = await answer.json().catch(() => ({}));
      const error = new Error(problem.detail ?? `The server answered ${answer.status}.`);
      throw Object.assign(error, { status: answer.status });
    }
    await askForToken(token);
  }
}

export const get = async (path, signal) => (await send(path, { signal })).json();

export async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return (await send(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

export const remove = (path) => send(path, { method: "DELETE" });

/** The full run, or null if it has been deleted or has expired. */
export const findRun = (id, signal) =>
  get(runPath(id), signal).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

let knownEndings;
export const getEndings = async () => (knownEndings ??= (await get("endings")).endings);

/** A plain link could not carry the token. */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await send(path)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
