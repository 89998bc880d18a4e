// What the browser keeps, so that Back, a reload or a look at another run loses nothing.

const VISIT = "redraft.visit.";
const UNSENT = "redraft.unsent.";
const GRACE_MS = 7 * 86_400_000;
let signedOut = false;

/** Named values under one key. If storage is full, they last only as long as this object. */
function record(storage, key) {
  const values = JSON.parse(storage.getItem(key)) ?? {};
  return {
    values,
    set(changes) {
      Object.assign(values, changes);
      if (signedOut) return;
      try {
        storage.setItem(key, JSON.stringify(values));
      } catch (error) {
        if (error.name !== "QuotaExceededError") throw error;
      }
    },
    clear: () => storage.removeItem(key),
  };
}

/** crypto.randomUUID exists only over HTTPS and on localhost. */
export const newId = () =>
  [...crypto.getRandomValues(new Uint8Array(8))]
    .map((byte) => byte.toString(16).padStart(2, "0"))
    .join("");

/** That of this entry in the tab's history: Back finds it again, and a link starts afresh. */
export function visitMemory() {
  if (!history.state?.visit) history.replaceState({ visit: newId() }, "");
  return record(sessionStorage, VISIT + history.state.visit);
}

export const allUnsent = () =>
  Object.keys(localStorage)
    .filter((key) => key.startsWith(UNSENT))
    .map((key) => record(localStorage, key));

/** What was typed in reply to a run's present wait: `values.typed`, by the form that holds it. */
export function unsentFor({ run_id, waiting: { wait_id }, expires_at }) {
  const made = record(localStorage, UNSENT + wait_id);
  Object.assign(made.values, { run_id, wait_id, expires_at, typed: made.values.typed ?? {} });
  return made;
}

/** Those of all its waits, past ones too. */
export const unsentOf = (runId) => allUnsent().filter(({ values }) => values.run_id === runId);

export const hasUnsent = () => allUnsent().length > 0;

export function forgetAll() {
  for (const each of allUnsent()) each.clear();
  sessionStorage.clear();
  signedOut = true;
}

for (const each of allUnsent()) {
  if (Date.now() - new Date(each.values.expires_at) > GRACE_MS) each.clear();
}
