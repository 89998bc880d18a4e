// What changed between two texts, word by word.

const MOST_EDITS = 5_000;
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });

/** [{ kind: "same" | "del" | "ins", text }]. Without the "del" parts it spells `after` exactly. */
export function diff(before, after) {
  // Texts too long to compare by word are compared by line, and failing that as wholes.
  for (const split of [byWord, byLine]) {
    const parts = before.length + after.length < 200_000 && compare(split(before), split(after));
    if (parts) return grouped(parts);
  }
  return grouped(
    before === after
      ? [["same", after]]
      : [
          ["del", before],
          ["ins", after],
        ],
  );
}

/** Each word or mark with the spaces that follow it. A run of line breaks stands alone. */
function byWord(text) {
  const tokens = [];
  for (const { segment } of segmenter.segment(text)) {
    const breaks = segment.includes("\n") && tokens.at(-1)?.trim();
    if (tokens.length && !segment.trim() && !breaks) tokens[tokens.length - 1] += segment;
    else tokens.push(segment);
  }
  return tokens;
}

const byLine = (text) => text.split(/(?<=\n)/);

/** Spaces make no difference, but the number of line breaks does. */
const keyOf = (token) => token.trim() || token.replace(/[^\n]/g, "");

/** Whether the best way to place `at` in the next row of `reach` is by an insertion. */
const inserts = (row, at) => at === 0 || (at < row.length && row[at - 1] < row[at]);

/**
 * By Myers's algorithm, whose time depends on how much changed; null if too much did. With d edits,
 * n of them deletions, reach[d][n] tokens of `before` can be accounted for.
 */
function compare(before, after) {
  const [a, b] = [before.map(keyOf), after.map(keyOf)];
  const reach = [];
  for (let edits = 0; edits <= MOST_EDITS; edits++) {
    const last = reach.at(-1) ?? [0];
    const row = (reach[edits] = new Int32Array(edits + 1));
    for (let deleted = 0; deleted <= edits; deleted++) {
      const lead = edits - 2 * deleted; // how far `after` is ahead
      let i = inserts(last, deleted) ? last[deleted] : last[deleted - 1] + 1;
      while (i < a.length && a[i] === b[i + lead]) i++;
      row[deleted] = i;
      if (i >= a.length && i + lead >= b.length) return retraced(before, after, reach, deleted);
    }
  }
  return null;
}

function retraced(before, after, reach, deleted) {
  const parts = [];
  let [i, j] = [before.length, after.length];
  for (let edits = reach.length - 1; edits >= 0; edits--) {
    const last = reach[edits - 1] ?? [0];
    const inserted = inserts(last, deleted);
    const start = inserted ? last[deleted] : last[--deleted] + 1;
    while (i > start) parts.push(["same", after[--j], before[--i]]);
    if (edits) parts.push(inserted ? ["ins", after[--j]] : ["del", before[--i]]);
  }
  return parts.reverse();
}

/** Join neighbours, and let a change swallow a stray "a" or comma, so that it reads as phrases. */
function grouped(parts) {
  const blocks = [];
  for (const [kind, text, old = text] of parts) {
    const same = kind === "same";
    if (blocks.at(-1)?.same !== same) blocks.push({ same, del: "", ins: "" });
    if (kind !== "ins") blocks.at(-1).del += old;
    if (kind !== "del") blocks.at(-1).ins += text;
  }
  const merged = [];
  blocks.forEach((block, index) => {
    const inside = index > 0 && index < blocks.length - 1;
    const same = block.same && !(inside && /^[ -~]{0,3} ?$/.test(block.ins));
    if (merged.at(-1)?.same !== same) merged.push({ same, del: "", ins: "" });
    merged.at(-1).del += block.del;
    merged.at(-1).ins += block.ins;
  });
  return merged
    .flatMap(({ same, del, ins }) =>
      same
        ? [["same", ins]]
        : [
            ["del", del],
            ["ins", ins],
          ],
    )
    .filter(([, text]) => text)
    .map(([kind, text]) => ({ kind, text }));
}
