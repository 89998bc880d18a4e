// Numbers, times and names as people read them.

export const number = (value) => value.toLocaleString("en");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const percent = (share) => `${Number((100 * share).toPrecision(3))}%`;

export function money(usd) {
  if (usd === null) return "unknown";
  if (usd === 0) return "$0";
  if (usd < 0.0001) return "<$0.0001";
  const digits = usd < 0.1 ? 4 : 2;
  return `$${usd.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: digits })}`;
}

export const size = (bytes) =>
  bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;

export function duration(from, to) {
  const seconds = Math.max(0, (new Date(to) - new Date(from)) / 1000);
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
  return `${(seconds / 3600).toFixed(1)} h`;
}

function roughly(minutes) {
  if (minutes < 60) return `${minutes} min`;
  return minutes < 1440
    ? `${Math.floor(minutes / 60)} h`
    : count(Math.floor(minutes / 1440), "day");
}

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60_000);
  return minutes < 1 ? "just now" : `${roughly(minutes)} ago`;
}

export function expiry(time) {
  const minutes = Math.floor((new Date(time) - Date.now()) / 60_000);
  return `expires in ${minutes < 1 ? "under a minute" : roughly(minutes)}`;
}

export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** "product_name" as "Product name". */
export const words = (name) => capital(name.replaceAll("_", " "));

// Filters and counts go by status, so each of these names must fit all of its runs.
const STATUSES = {
  success: "Passed or done",
  budget_exceeded: "Reached a limit",
  stalled: "Stopped improving",
  blocked: "Could not go on",
  denied: "Rejected or refused",
};
const REASONS = {
  approved: "Passed",
  answered: "Done",
  iterations: "Did not pass",
  rejected: "Rejected",
  policy: "Refused as unsafe",
};

export const statusName = (status) => STATUSES[status] ?? words(status);

/** How one run stands. */
export function stateOf({ status, reason, usage }) {
  if (status === "budget_exceeded" && reason !== "iterations" && !usage.model_calls)
    return "Never started";
  return REASONS[reason] ?? statusName(status);
}

const LIMITS = {
  max_cost_usd: "cost limit",
  max_tokens: "token limit",
  deadline_seconds: "the time limit in seconds",
};

/** The server's sentence, without the API's names for limits. */
export const plain = (text) => text.replace(/\b[a-z]+_[a-z_]+/g, (name) => LIMITS[name] ?? name);

export const listed = (items) => new Intl.ListFormat("en-GB").format(items);

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export const clip = (text, length) =>
  text.length > length ? `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}…` : text;

const leaves = (value) =>
  typeof value === "object" ? Object.values(value ?? {}).flatMap(leaves) : [String(value).trim()];

export const titleOf = (run) =>
  run.task?.trim() || leaves(run.inputs).filter(Boolean).join(" · ") || run.run_id;

export const PAST = {
  approve: "approved",
  revise: "sent back",
  reject: "rejected",
  answer: "answered",
};

export const WAITS = {
  approval: "A text to approve",
  tool: "A tool call to approve",
  question: "A question to answer",
};
