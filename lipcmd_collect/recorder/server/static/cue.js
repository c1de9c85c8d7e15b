// Drawing a cue, with its word as large as will fit.

import { $, write } from "./page.js";

// Each look has its own sign, not only a colour.
const SIGNS = { ready: "○ ", again: "↻ ", speak: "● ", done: "✓ ", fault: "✕ " };
const SMALLEST_PX = 10;
const LEGIBLE_PX = 32; // A word is broken across lines sooner than drawn smaller.

export const cue = (look, title, detail = "", word = "") => ({ look, title, detail, word });

export function drawCue({ look, title, detail, word }) {
  const changed = $("word").textContent !== word;
  document.body.dataset.look = look;
  $("stage").classList.toggle("prompting", Boolean(word));
  $("title").dataset.sign = SIGNS[look] ?? "";
  if ($("detail").textContent !== detail) $("detail").scrollTop = 0;
  write("title", title);
  write("detail", detail);
  write("word", word);
  if (changed) fit();
}

/** Only the browser knows how wide a script runs, so sizes are tried. */
function fit() {
  const [word, frame] = [$("word"), $("frame")];
  const fits = (size) => {
    word.style.fontSize = `${size}px`;
    return word.scrollWidth <= frame.clientWidth && word.offsetHeight <= frame.clientHeight;
  };
  word.style.overflowWrap = "normal";
  if (!fits(LEGIBLE_PX)) word.style.overflowWrap = "anywhere";
  let [low, high] = [SMALLEST_PX, frame.clientHeight];
  while (high - low > 1) {
    const size = (low + high) / 2;
    if (fits(size)) low = size;
    else high = size;
  }
  fits(low);
}

new ResizeObserver(fit).observe($("frame"));
