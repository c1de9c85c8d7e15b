// A button that is held, by one finger or one key at a time.

/** `on` has `press()`, which says whether a hold begins, `release(timeStamp)` and `cancel()`. */
export function onHold(button, on) {
  let holder = null; // A pointer's id, or a key.

  function down(who) {
    if (holder === null && on.press()) holder = who;
  }

  function up(who, end) {
    if (holder !== who) return;
    holder = null;
    end();
  }

  button.onpointerdown = (event) => {
    if (event.button) return;
    // A finger may slide off a button that its owner cannot see, and the hold goes on.
    button.setPointerCapture(event.pointerId);
    down(event.pointerId);
  };
  button.onpointerup = (event) => up(event.pointerId, () => on.release(event.timeStamp));
  button.onpointercancel = button.onlostpointercapture = (event) => up(event.pointerId, on.cancel);
  button.oncontextmenu = (event) => event.preventDefault(); // A long press would open it.
  addEventListener("keydown", (event) => {
    const ours = event.target === button ? [" ", "Enter"] : event.target.matches("button") ? [] : [" "];
    if (button.hidden || !ours.includes(event.key)) return;
    event.preventDefault();
    if (!event.repeat) down(event.key);
  });
  addEventListener("keyup", (event) => up(event.key, () => on.release(event.timeStamp)));
  addEventListener("blur", () => holder !== null && up(holder, on.cancel));
}
