// What every page needs of the browser.

export const $ = (id) => document.getElementById(id);

/** Screen readers announce every write, so an unchanged text is left alone. */
export function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

/** The browser drops the lock whenever the page is hidden, and may refuse it to save power. */
export function stayAwake(refused = () => {}) {
  navigator.wakeLock?.request("screen").catch(refused);
}

export function element(tag, text = "") {
  const made = document.createElement(tag);
  made.textContent = text;
  return made;
}

// The second half of a double tap must not press whatever the first put under the finger.
const DOUBLE_TAP_MS = 700;
const FINGER_PX = 48;
let lastTap = null;

function guardTap(tap) {
  if (!tap.detail) return; // It came from the keyboard, or from a label.
  const control = tap.target.closest("button, summary, label");
  const again =
    lastTap &&
    tap.timeStamp - lastTap.time < DOUBLE_TAP_MS &&
    Math.hypot(tap.clientX - lastTap.x, tap.clientY - lastTap.y) < FINGER_PX;
  if (again && control && (control !== lastTap.control || control.hasAttribute("aria-pressed"))) {
    tap.preventDefault();
    tap.stopImmediatePropagation();
  } else {
    lastTap = { time: tap.timeStamp, x: tap.clientX, y: tap.clientY, control };
  }
}

document.addEventListener("click", guardTap, { capture: true });
