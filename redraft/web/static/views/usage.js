// A month's spending: each team's against its budget, then by recipe and model.

import { get, withQuery } from "../lib/api.js";
import { el, setTitle, svg, sync } from "../lib/dom.js";
import { money, number } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { empty, mark } from "../parts/widgets.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [440, 190, 58, 14, 16, 22];
const MONTHS = 25;

const monthName = (month) =>
  new Date(`${month}-01`).toLocaleString("en", { month: "short", year: "numeric", timeZone: "UTC" });

export async function usageView({ root, query, signal }) {
  const list = el("div.stack");
  const month = query.get("month");
  const read = (by) => get(withQuery("usage", { month, by }), signal);
  setTitle("Usage");
  root.append(el("div.title", el("h1", "Usage"), monthPicker(month)), list);

  await poll(signal, async () => {
    const [daily, parts] = await Promise.all([read("team,day"), read("team,recipe,model")]);
    const teams = [...new Set([...daily.budgets, ...daily.rows].map((each) => each.team))];
    const entry = (team) => {
      const own = (each) => each.team === team;
      const data = {
        title: team ?? (teams.length > 1 ? "No team" : "All runs"),
        month: daily.month,
        budget: daily.budgets.find(own),
        days: daily.rows.filter(own),
        rows: parts.rows.filter(own),
      };
      return [`team ${team ?? ""}`, data, teamCard];
    };
    const nothing = () => empty("Nothing was used", `No model was called in ${monthName(daily.month)}.`);
    sync(list, [...teams.map(entry), !teams.length && ["nothing", 0, nothing]]);
  });
}

function monthPicker(chosen) {
  const now = new Date();
  const option = (_, back) => {
    const first = new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - back));
    const value = first.toISOString().slice(0, 7);
    return el("option", { value, selected: value === chosen }, monthName(value));
  };
  const onchange = ({ target }) => (location.hash = withQuery("#/usage", { month: target.value }));
  return el("select", { "aria-label": "Month", onchange }, Array.from({ length: MONTHS }, option));
}

function teamCard({ title, month, budget, days, rows }) {
  const limit = budget?.monthly_budget_usd;
  const spent = budget?.spent_usd ?? rows.reduce((sum, row) => sum + (row.cost_usd ?? 0), 0);
  const tone = !budget ? "idle" : spent >= limit ? "fail" : spent >= 0.8 * limit ? "stop" : "pass";
  const said = budget ? `${money(spent)} of ${money(limit)}` : `${money(spent)}, with no budget`;
  const detail =
    (tone === "fail" && "The budget is spent, so new work is refused until it is raised or the month ends.") ||
    (rows.some((row) => row.cost_usd === null) && "Calls with no known price are left out.");
  return el(
    `section.card.lead.plotted.tone-${tone}`,
    { "aria-label": title },
    el("header", mark(tone), el("div", el("h2", title), " ", el("span", said), detail && el("p.detail", detail))),
    el("div.figures", el("div.chart", plot(month, days, limit, said)), rows.length > 0 && table(rows)),
  );
}

/** What had been spent by the end of each day. */
function plot(month, days, limit, label) {
  const [year, nth] = month.split("-").map(Number);
  const length = new Date(Date.UTC(year, nth, 0)).getUTCDate();
  const today = Math.min(length, Math.ceil((Date.now() - Date.UTC(year, nth - 1)) / 86_400_000));
  const costs = new Map(days.map(({ day, cost_usd }) => [Number(day.slice(8)), cost_usd ?? 0]));
  let sum = 0;
  const sums = Array.from({ length: Math.max(today, 0) + 1 }, (_, day) => (sum += costs.get(day) ?? 0));
  const most = Math.max(sum, limit ?? 0, 0.01);
  const x = (day) => LEFT + (day / length) * (WIDTH - LEFT - RIGHT);
  const y = (usd) => TOP + (1 - usd / most) * (HEIGHT - TOP - BOTTOM);
  const across = (spec, usd) => svg(spec, { x1: LEFT, x2: WIDTH - RIGHT, y1: y(usd), y2: y(usd) });
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `Spending by day: ${label}` },
    [0, most / 2, most].map((usd) => [
      across("line.rule", usd),
      svg("text.scale", { x: LEFT - 7, y: y(usd) + 4 }, money(usd)),
    ]),
    [1, 10, 20, length].map((day) => svg("text", { x: x(day), y: HEIGHT - 4 }, day)),
    limit > 0 && [across("line.bar", limit), svg("text.limit", { x: LEFT + 4, y: y(limit) - 5 }, "budget")],
    svg("polyline", { points: sums.map((usd, day) => `${x(day)},${y(usd)}`).join(" ") }),
    svg("circle.passed", { cx: x(sums.length - 1), cy: y(sum), r: 4 }),
  );
}

function table(rows) {
  const line = (tag, cells) => el("tr", cells.map((cell) => el(tag, cell)));
  const cells = (row) => [
    row.recipe,
    row.model ?? "no answer",
    ...[row.runs, row.model_calls, row.input_tokens + row.output_tokens].map(number),
    money(row.cost_usd),
  ];
  return el(
    "table.usage",
    el("thead", line("th", ["Recipe", "Model", "Runs", "Calls", "Tokens", "Cost"])),
    el("tbody", rows.toSorted((a, b) => b.cost_usd - a.cost_usd).map((row) => line("td", cells(row)))),
  );
}
