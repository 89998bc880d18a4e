// The bearer token: asked for when the server wants one, kept for this tab, sent only as a header.

import { forgetAll, hasUnsent } from "./memory.js";

const KEY = "redraft.token";
const dialog = document.getElementById("sign-in");
const input = document.getElementById("token");
const signOut = document.getElementById("sign-out");
let asking;

export const currentToken = () => sessionStorage.getItem(KEY);

export function authorization(token) {
  if (!token) return {};
  const bytes = String.fromCharCode(...new TextEncoder().encode(token)); // a header holds bytes
  return { Authorization: `Bearer ${bytes}` };
}

/** Resolves once there is a token other than the refused one to try. The view stays as it is. */
export function askForToken(refused) {
  if (refused !== currentToken()) return Promise.resolve();
  asking ??= new Promise((resolve) => {
    dialog.querySelector(".error").textContent = refused ? "That token was refused." : "";
    dialog.onclose = () => asking && !dialog.open && dialog.showModal();
    dialog.querySelector("form").onsubmit = (event) => {
      event.preventDefault();
      if (input.value.trim() === "") return;
      sessionStorage.setItem(KEY, input.value.trim());
      input.value = "";
      signOut.hidden = false;
      asking = undefined;
      // What is on show was a team's, and the new token may be another's. Unsent replies are kept.
      if (document.body.dataset.role) return location.reload();
      dialog.close();
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

signOut.hidden = !currentToken();
signOut.addEventListener("click", () => {
  if (hasUnsent() && !confirm("Sign out, and discard the replies that you have not sent?")) return;
  forgetAll();
  location.reload();
});
