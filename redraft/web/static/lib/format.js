// Numbers, times and names as people read them.

export const number = (value) => value.toLocaleString("en");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export function money(usd) {
  if (usd === null) return "unknown";
  if (usd === 0) return "$0";
  if (usd < 0.0001) return "<$0.0001";
  const digits = usd < 0.1 ? 4 : 2;
  return `$${usd.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: digits })}`;
}

export function duration(from, to) {
  const seconds = Math.max(0, (new Date(to) - new Date(from)) / 1000);
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
  return `${(seconds / 3600).toFixed(1)} h`;
}

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 1440) return `${Math.floor(minutes / 60)} h ago`;
  return `${count(Math.floor(minutes / 1440), "day")} ago`;
}

export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** "budget_exceeded" as "Budget exceeded". */
export const words = (name) => capital(name.replaceAll("_", " "));

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export const clip = (text, length) =>
  text.length > length ? `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}…` : text;

export const titleOf = (run) =>
  run.task?.trim() ||
  Object.values(run.inputs).map(asText).filter(Boolean).join(" · ") ||
  run.run_id;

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
