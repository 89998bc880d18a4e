// The bound on the share of wrong texts, verdict by verdict, against its limit.

import { svg } from "../lib/dom.js";
import { number, percent } from "../lib/format.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [440, 200, 42, 22, 10, 36];
const RULES = [1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 0.0003, 0.0001];

/** The scale is logarithmic, since the bound falls from 100% and what matters is near the limit. */
export function boundPlot({ bounds, counted, needed, max_wrong, summary }) {
  const lowest = 0.6 * Math.min(max_wrong ?? 0.1, ...bounds.map(([, bound]) => bound));
  // A far-off forecast would squeeze what is known into a corner.
  const ahead = needed && needed < 4 * counted + 400 ? needed : 0;
  const last = Math.max(counted + ahead, 10);
  const x = (verdicts) => LEFT + (verdicts / last) * (WIDTH - LEFT - RIGHT);
  const y = (share) => TOP + (Math.log(share) / Math.log(lowest)) * (HEIGHT - TOP - BOTTOM);
  const across = (spec, share) =>
    svg(spec, { x1: LEFT, x2: WIDTH - RIGHT, y1: y(share), y2: y(share) });
  const now = { cx: x(counted), cy: y(bounds.at(-1)[1]), r: 4 };
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": summary },
    RULES.filter((share) => share >= lowest).map((share) => [
      across("line.rule", share),
      svg("text.scale", { x: LEFT - 7, y: y(share) + 4 }, percent(share)),
    ]),
    [0, Math.round(last / 2), last].map((verdicts) =>
      svg("text", { x: x(verdicts), y: HEIGHT - BOTTOM + 16 }, number(verdicts)),
    ),
    svg("text", { x: x(last / 2), y: HEIGHT - 3 }, "verdicts counted"),
    max_wrong && [
      across("line.bar", max_wrong),
      svg("text.limit", { x: LEFT + 4, y: y(max_wrong) - 5 }, `limit ${percent(max_wrong)}`),
    ],
    svg("polyline", { points: bounds.map(([at, bound]) => `${x(at)},${y(bound)}`).join(" ") }),
    ahead > 0 && svg("circle", { cx: x(counted + ahead), cy: y(max_wrong), r: 4 }),
    svg("circle.passed", now),
  );
}
