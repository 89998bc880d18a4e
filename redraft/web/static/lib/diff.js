// What changed between two texts, word by word.

const MOST_CELLS = 9_000_000;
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

/** Each word or mark with the white space that follows it. */
function byWord(text) {
  const tokens = [];
  for (const { segment } of segmenter.segment(text)) {
    if (tokens.length && !segment.trim()) tokens[tokens.length - 1] += segment;
    else tokens.push(segment);
  }
  return tokens;
}

const byLine = (text) => text.split(/(?<=\n)/);

/** By their longest common subsequence; null if that would take too long. */
function compare(before, after) {
  const [a, b] = [before, after].map((tokens) => tokens.map((token) => token.trim()));
  const width = b.length + 1;
  if ((a.length + 1) * width > MOST_CELLS) return null;
  const common = new Uint16Array((a.length + 1) * width);
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      const at = i * width + j;
      common[at] =
        a[i] === b[j] ? common[at + width + 1] + 1 : Math.max(common[at + width], common[at + 1]);
    }
  }
  const parts = [];
  for (let i = 0, j = 0; i < a.length || j < b.length;) {
    const at = i * width + j;
    if (a[i] === b[j]) parts.push(["same", after[j++], before[i++]]);
    else if (j === b.length || (i < a.length && common[at + width] >= common[at + 1]))
      parts.push(["del", before[i++]]);
    else parts.push(["ins", after[j++]]);
  }
  return parts;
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
