// A text that is JSON, as fields to read or edit.

export const isNumber = (value) => typeof value === "number" || Boolean(JSON.isRawJSON?.(value));
export const isGroup = (value) => typeof value === "object" && value !== null && !isNumber(value);

/** Null unless it is a JSON object or list. Numbers keep their digits, where the browser can. */
export function readFields(text) {
  try {
    const exact = (_, value, context) =>
      typeof value === "number" && context ? JSON.rawJSON(context.source) : value;
    const data = JSON.parse(text, exact);
    return isGroup(data) ? data : null;
  } catch {
    return null;
  }
}

/** Whether an edit changes nothing. The layout of JSON does not count. */
export function sameText(a, b) {
  const spelt = (text) => JSON.stringify(readFields(text) ?? text);
  return spelt(a) === spelt(b);
}
