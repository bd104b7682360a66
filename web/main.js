/** Draws the state that the document holds, or else follows the server's. */

import { follow, parseState } from "./base/state.js";
import { startTheme } from "./base/theme.js";
import { Board } from "./views/board.js";
import { Header } from "./views/header.js";

startTheme();
const header = new Header();
const board = new Board();
document.body.append(header.element, board.element);

/** @param {State} state */
async function showState(state) {
  try {
    header.update(state);
    header.link(await board.update(state));
  } catch (error) {
    header.complain(`This could not be drawn: ${error}`);
    reportError(error);
  }
  document.dispatchEvent(new Event("statedrawn"));
}

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  const boxes = [...document.querySelectorAll("input")];
  const box = boxes.find((input) => input.getBoundingClientRect().top > header.element.offsetHeight);
  if (box) event.preventDefault();
  box?.focus();
});

const embedded = document.getElementById("state")?.textContent;
if (embedded) showState(parseState(embedded));
else follow(showState, (reason) => header.disconnect(reason));
