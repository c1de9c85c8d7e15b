// What both pages need of the browser.

export const $ = (id) => document.getElementById(id);

/** Screen readers announce every write, so an unchanged text is left alone. */
export function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

/** The browser drops the lock whenever the page is hidden, and may refuse it to save power. */
export function stayAwake() {
  navigator.wakeLock?.request("screen").catch(() => {});
}
