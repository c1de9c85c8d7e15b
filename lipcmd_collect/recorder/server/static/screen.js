// The participant's page: it draws the recorder's state, and sends what the buttons say.

import { clearCamera, drawCamera } from "./camera.js";
import { drawPeople } from "./chooser.js";
import { cue, drawCue } from "./cue.js";
import { Link } from "./link.js";
import { $, stayAwake, write } from "./page.js";
import { drawWords, openPicker } from "./picker.js";

// With no message for so long the word may be out of date, and is hidden. The recorder holds a
// beep back for longer than this (CATCH_UP_SECONDS), so none sounds under the wrong word.
const STALE_MS = 1500;
const READING_MS = 250; // A double tap must not start a word that nobody has read.
const NOTICING_MS = 750; // Nor may a Space that was meant for a word dismiss a pause.
const REFRESH_MS = 3000;
const OFFLINE = cue("fault", "No connection", "Reconnecting… Every saved take is safe.");

const maySteer = location.pathname === "/screen";
let state = null;
let trouble = cue("rest", "Connecting");
let [staleTimer, refreshTimer] = [null, null];
let [started, shown] = [null, null];
let shownAt = 0;

const link = new Link({
  message: hear,
  // A recorder that quits after its last take must not end the participant's day on an error.
  lost: () => drop([trouble, state?.cue].find((last) => last?.look === "done") ?? OFFLINE),
  refused: (reason) => drop(cue("fault", "No connection", reason)),
});

function hear(message) {
  clearTimeout(staleTimer);
  staleTimer = setTimeout(() => state && draw(OFFLINE), STALE_MS);
  const before = state;
  if (message.type === "state") {
    state = message;
    if (before?.session !== state.session) clearCamera(false);
    else if (!state.device) clearCamera(true);
    if (before?.session !== null) askForPeople();
    if (state.prompt?.id !== before?.prompt?.id || state.pause?.kind !== before?.pause?.kind) {
      shownAt = performance.now();
    }
  } else if (message.type === "people") {
    drawPeople(message, send);
    clearTimeout(refreshTimer);
    refreshTimer = setTimeout(askForPeople, REFRESH_MS);
  } else if (message.type === "camera") {
    drawCamera(message);
  } else if (message.type === "words") {
    drawWords(message);
  } else if (message.type === "error" && message.code !== "stale") {
    write("error", `${message.cause}\n${message.remedy}`.replaceAll("`", ""));
  }
  if (state && (trouble || message.type === "state")) draw(null);
  if (maySteer && state?.pause?.pick && !before?.pause?.pick) openPicker(state, send);
}

function askForPeople() {
  if (maySteer && state?.session === null) link.send({ type: "people" });
}

function drop(why) {
  state = started = null;
  draw(why);
}

function send(instruction) {
  write("error", "");
  link.send(instruction);
}

function draw(newTrouble) {
  trouble = newTrouble;
  if (trouble) clearCamera(false);
  const steering = maySteer && !trouble;
  const view = steering && !state.session ? "chooser" : steering && state.pause?.pick ? "picker" : "stage";
  for (const id of ["chooser", "picker", "stage"]) $(id).hidden = id !== view;
  $("controls").hidden = !maySteer || !state?.session || view === "picker";
  const sent = steering ? instructions(state) : {};
  for (const button of $("choices").children) button.hidden = !sent[button.id];
  $("choices").hidden = !sent.leave;
  // Not `disabled`, which would lose the keyboard's focus at every take.
  for (const button of $("controls").children) button.setAttribute("aria-disabled", !sent[button.id]);
  drawCue(trouble ?? state.cue);
  sayShown();
  if (!state) return;
  drawHeader(state);
  $("auto").setAttribute("aria-pressed", state.hands_free);
  // Only once the word is really on the screen: a hidden page gets no frames.
  if (steering && state.hands_free) requestAnimationFrame(startHandsFree);
}

/** A hidden page shows nothing, and the browser may then freeze it. */
function sayShown() {
  const prompt = (!trouble && !document.hidden && state.prompt?.id) || null;
  if (prompt !== shown) link.send({ type: "shown", prompt: (shown = prompt) });
}

function drawHeader({ participant, protocol, condition, simulated, progress, take_seconds, waits_for_lips }) {
  const { filled, total, seconds_left } = progress;
  const left = seconds_left ? ` · ${Math.round(seconds_left / 60) || 1} min left` : "";
  const who = [participant ?? protocol, condition, simulated && "simulated"];
  write("who", who.filter(Boolean).join(" · "));
  write("count", total ? `${filled.toLocaleString()} of ${total.toLocaleString()}${left}` : "");
  $("progress").value = total ? filled / total : 0;
  $("clock").hidden = waits_for_lips;
  $("clock").style.setProperty("--take", `${take_seconds}s`);
}

/** What each button sends now, if anything. None ever has a second meaning. */
function instructions({ session, phase, prompt, pause, recent, hands_free, still_takes }) {
  const resting = ["paused", "waiting", "done"].includes(phase);
  return {
    go: phase === "prompt" && { type: "start", prompt },
    redo: (recent.length || phase === "speak") && { type: "pick" },
    pause: !resting && { type: "pause" },
    auto: { type: "hands_free", session, on: !hands_free },
    resume: pause && pause.kind !== "setup" && { type: "resume", pause },
    confirm: pause?.kind === "setup" && { type: "resume", pause },
    overrule: pause?.kind === "fault" && still_takes && { type: "overrule" },
    leave: resting && { type: "close" },
  };
}

function press(id) {
  const instruction = !trouble && instructions(state)[id];
  if (id === "go" && performance.now() - shownAt < READING_MS) return;
  if (instruction) send(instruction);
}

function startHandsFree() {
  if (trouble || !state.hands_free || state.phase !== "prompt" || state.prompt.id === started) return;
  started = state.prompt.id;
  link.send({ type: "start", prompt: state.prompt, hands_free: true });
}

for (const button of [...$("controls").children, ...$("choices").children]) {
  button.onclick = (event) => {
    // After a click, Space must start the next word and not press this button again.
    if (event.detail) button.blur();
    press(button.id);
  };
}

document.addEventListener("keydown", (event) => {
  const space = state?.pause && performance.now() - shownAt > NOTICING_MS ? "resume" : "go";
  const id = { " ": space, r: "redo" }[event.key.toLowerCase()];
  if (!id || $("controls").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  if (id === space && event.target.matches("button")) return; // Space is that button's own.
  event.preventDefault();
  if (!event.repeat) press(id);
});

// Safari grants the lock only after a tap, and nobody has a reason to tap a page with no buttons.
const askForTap = () => ($("awake").hidden = maySteer || document.hidden);
document.addEventListener("visibilitychange", () => {
  stayAwake(askForTap);
  sayShown();
});
document.body.addEventListener("click", () => {
  $("awake").hidden = true;
  stayAwake();
});
stayAwake(askForTap);
