// The buttons under a cue. A tap names the buttons that it landed on, and never later ones.

import { $, element, write } from "./page.js";

const FRESH_MS = 700; // A finger that comes down sooner was aimed at what was there before.
const TOUCH_MS = 250;

let shownId = null;
let send = () => {};

/** `listener` is told of every touch, with `{choices, index}` if it pressed a button. */
export function onTouch(listener) {
  send = listener;
}

export function drawChoices(choices) {
  if (shownId === (choices?.id ?? null)) return;
  shownId = choices?.id ?? null;
  $("choosing").hidden = !choices;
  write("question", choices?.title ?? "");
  const buttons = (choices?.labels ?? []).map((label, index) => button(label, choices.id, index));
  $("choices").replaceChildren(...buttons);
  $("choices").scrollTop = 0;
  setTimeout(() => buttons.forEach((each) => (each.ariaDisabled = null)), FRESH_MS);
}

function button(label, id, index) {
  const made = element("button", label);
  let early = false;
  made.dir = "auto";
  made.ariaDisabled = "true";
  made.onpointerdown = () => (early = Boolean(made.ariaDisabled));
  made.onclick = ({ detail }) => {
    if (!made.ariaDisabled && !(detail && early)) send({ choices: id, index });
  };
  return made;
}

let touchedAt = -Infinity;

function touched({ timeStamp, type, buttons }) {
  if (timeStamp - touchedAt < TOUCH_MS || (type === "pointermove" && !buttons)) return;
  touchedAt = timeStamp;
  send({});
}

for (const type of ["pointerdown", "pointermove", "touchmove", "wheel", "keydown"]) {
  document.addEventListener(type, touched, { capture: true, passive: true });
}
