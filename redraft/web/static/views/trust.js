// What people's verdicts show about each version of a recipe, and the texts to recall.

import { get, runPath, withQuery } from "../lib/api.js";
import { el, setTitle, sync } from "../lib/dom.js";
import { count, listed, moment, number } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { boundPlot } from "../parts/bound.js";
import { empty, facts, mark } from "../parts/widgets.js";

const MOST_LINKS = 500;
const STATES = {
  trusted: ["pass", "Trusted"],
  earning: ["wait", "Earning trust"],
  measuring: ["idle", "Measuring"],
};
const PROMISE =
  "A text is wrong if a person rejects it, edits it or sends it back. The bound is about your " +
  "editors' verdicts on texts like those so far. It does not say that any one text is right.";

export async function trustView({ root, query, signal }) {
  const list = el("div.stack");
  const cards = new Map();
  setTitle("Trust");
  root.append(el("div.title", el("div", el("h1", "Trust"), el("p.meta", PROMISE))), list);

  // Drawn in parts, so that the recall list keeps its place while the figures move.
  function entry(version) {
    const { recipe, recipe_version, models, writer, max_wrong, state, recall } = version;
    const id = JSON.stringify([version.team, recipe, recipe_version, models, writer, max_wrong]);
    if (!cards.has(id)) cards.set(id, el("section", { "aria-label": `Recipe ${recipe}` }));
    const [tone, title] = recall && state === "earning" ? ["fail", "Trust ended"] : STATES[state];
    cards.get(id).className = `card lead plotted tone-${tone}`;
    sync(cards.get(id), [
      ["head", [tone, title, version.summary], () => heading(version, tone, title)],
      ["figures", { ...version, recall: null }, figures],
      recall && ["recall", recall, recallList],
    ]);
    return [id, 0, () => cards.get(id)];
  }
  const nothing = () =>
    empty(
      "No evidence yet",
      "Say in a recipe how many wrong texts you can bear. People then read its texts only until " +
        "their verdicts show that it is within that limit.",
      el("pre", "approval: {max_wrong: 0.05}"),
    );
  await poll(signal, async () => {
    const { versions } = await get(withQuery("trust", { recipe: query.get("recipe") }), signal);
    sync(list, [...versions.map(entry), !versions.length && ["nothing", 0, nothing]]);
  });
}

const heading = ({ team, recipe, summary }, tone, title) =>
  el(
    "header",
    mark(tone),
    el("div", el("h2", title), " ", el("b", recipe), team && ` · ${team}`, el("p.detail", summary)),
  );

function figures(version) {
  const { passed, reviewed, wrong, released, waiting, needed, models, writer } = version;
  const unread = version.counted_against > 0 && version.counted_against - wrong;
  return el(
    "div.figures",
    el("div.chart", boundPlot(version)),
    el(
      "div.stack",
      facts([
        ["Passed", number(passed)],
        ["Read by people", number(reviewed)],
        ["Found wrong", number(wrong)],
        ["Released unread", number(released)],
        ["Waiting", waiting ? el("a", { href: "#/review" }, number(waiting)) : "0"],
        version.state === "trusted" && ["Spot checks unanswered", number(version.unanswered)],
        needed && ["Verdicts still needed", `about ${number(needed)}`],
      ]),
      unread > 0 && el("p.hint", "Reviews that expired or were cancelled count against it."),
      el(
        "p.hint",
        `Version ${version.recipe_version}, since ${moment(version.first_passed_at)}. `,
        `Written by ${writer ?? "callers"}`,
        models.some((model) => model !== writer) && `, with ${listed(models.filter((model) => model !== writer))}`,
        ".",
      ),
    ),
  );
}

function recallList({ at, run_ids }) {
  const link = (id) => el("li", el("a", { href: `#/${runPath(id)}` }, id));
  const all = `data:text/plain;charset=utf-8,${encodeURIComponent(`${run_ids.join("\n")}\n`)}`;
  return el(
    "div.recall",
    el(
      "div.row",
      el("h3", `${count(run_ids.length, "text")} to recall`),
      el("span.hint", `Released unread since the last good evidence. Trust ended ${moment(at)}.`),
      run_ids.length > 0 && el("a.button.small", { href: all, download: "recall.txt" }, "Download the ids"),
    ),
    el("ul", { "aria-label": "Texts to recall" }, run_ids.slice(0, MOST_LINKS).map(link)),
  );
}
