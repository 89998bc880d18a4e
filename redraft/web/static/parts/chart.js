// Each critic's scores, draft by draft, against its bar.

import { el, svg } from "../lib/dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [280, 150, 22, 2, 16, 22];
const COLOURS = 4;

/** `drafts` is each draft's critics' reviews, none if it never reached them. */
export function chart(drafts) {
  const step = (WIDTH - LEFT - RIGHT) / drafts.length;
  const x = (index) => LEFT + step * (index + 0.5);
  const y = (score) => TOP + ((10 - score) / 10) * (HEIGHT - TOP - BOTTOM);
  const across = (spec, score) =>
    svg(spec, { x1: LEFT, x2: WIDTH - RIGHT, y1: y(score), y2: y(score) });
  const critics = [...new Set(drafts.flat().map((review) => review.source))];
  const bars = [...new Set(drafts.flat().map((review) => review.bar))];
  const roomy = drafts.length <= 12;

  const series = critics.map((name, number) => {
    const points = drafts.flatMap((reviews, index) =>
      reviews.filter((review) => review.source === name).map((review) => ({ ...review, index })),
    );
    return svg(
      `g.series-${number % COLOURS}`,
      svg("polyline", {
        points: points.map((point) => `${x(point.index)},${y(point.score)}`).join(" "),
      }),
      points.map(({ index, score, passed }) => [
        svg(passed ? "circle.passed" : "circle", { cx: x(index), cy: y(score), r: roomy ? 4 : 2 }),
        roomy &&
          critics.length === 1 &&
          svg(
            "text.value",
            { x: x(index), y: y(score) + (bars[0] - score === 1 ? 17 : -9) },
            score,
          ),
      ]),
    );
  });
  const said = drafts.map((reviews, index) => {
    const scores = reviews.map((review) => `${review.source} ${review.score}, bar ${review.bar}`);
    return `Draft ${index + 1}: ${scores.join("; ") || "not scored"}.`;
  });
  const every = Math.ceil(drafts.length / 12);
  return el(
    "div.chart",
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": said.join(" ") },
      [0, 5, 10].map((score) => [
        across("line.rule", score),
        svg("text.scale", { x: LEFT - 7, y: y(score) + 4 }, score),
      ]),
      bars.map((bar) => across("line.bar", bar)),
      drafts.map((reviews, index) => [
        index % every === 0 &&
          svg(
            "text",
            { x: x(index), y: HEIGHT - 4 },
            drafts.length <= 5 ? `Draft ${index + 1}` : index + 1,
          ),
        roomy &&
          !reviews.length &&
          svg("text", { x: x(index), y: y(0) - 6 }, drafts.length <= 4 ? "not scored" : "–"),
      ]),
      series,
    ),
    el(
      "ul.legend",
      { "aria-hidden": "true" },
      critics.map((name, number) => el(`li.series-${number % COLOURS}`, name)),
      el("li.bar", `bar ${bars.join(", ")}`),
    ),
  );
}
