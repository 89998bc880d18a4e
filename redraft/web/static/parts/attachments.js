// A run's files: images are shown, and any file can be saved.

import { download, runPath, send } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { size } from "../lib/format.js";
import { actionButton } from "./widgets.js";

export function attachmentList({ run_id, attachments }) {
  const item = (file, index) => {
    const path = `${runPath(run_id)}/attachments/${index}`;
    const name = file.name.split(/[/\\]/).at(-1);
    return el(
      "li",
      file.media_type.startsWith("image/") && picture(path, name),
      actionButton("button.link", `${name} (${size(file.size)})`, () => download(path, name)),
    );
  };
  return el("ul.attachments", attachments.map(item));
}

/** An <img> cannot send the token, so the file is fetched. A click shows it at full width. */
function picture(path, name) {
  const image = el("img", { alt: name, onload: () => URL.revokeObjectURL(image.src) });
  const onclick = () => (frame.ariaExpanded = frame.ariaExpanded !== "true");
  const frame = el("button.picture", { type: "button", "aria-expanded": "false", onclick }, image);
  send(path)
    .then(async (answer) => (image.src = URL.createObjectURL(await answer.blob())))
    .catch((error) => frame.replaceWith(el("p.hint", error.message)));
  return frame;
}
