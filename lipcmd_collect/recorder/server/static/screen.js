// The participant's page: it draws the recorder's state, and sends what the buttons say.

import { drawPeople } from "./chooser.js";
import { Link } from "./link.js";
import { $, stayAwake, write } from "./page.js";
import { drawCue } from "./cue.js";

// With no message for so long the word may be out of date, and is hidden. The recorder holds a
// beep back for longer than this (CATCH_UP_SECONDS), so none sounds under the wrong word.
const STALE_MS = 1500;
const READING_MS = 250; // A double tap must not start a word that nobody has read.
const cue = (look, title, detail = "") => ({ look, title, detail, word: "" });
const OFFLINE = cue("fault", "No connection", "Reconnecting… Every saved take is safe.");

const maySteer = location.pathname === "/screen";
let state = null;
let trouble = cue("rest", "Connecting");
let staleTimer = null;
let handsFree = false;
let started = null;
let shownAt = 0;

const link = new Link({
  message: hear,
  lost: () => drop(OFFLINE),
  refused: (reason) => drop(cue("fault", "No connection", reason)),
});

function hear(message) {
  clearTimeout(staleTimer);
  // While this page is in control, no other controller moves the prompt on.
  staleTimer = setTimeout(() => state && !state.controlling && draw(OFFLINE), STALE_MS);
  if (message.type === "state") {
    if (maySteer && !message.session && state?.session !== null) link.send({ type: "people" });
    if (message.prompt?.id !== state?.prompt?.id) shownAt = performance.now();
    state = message;
  } else if (message.type === "people") {
    drawPeople(message, send);
  } else if (message.type === "error" && message.code !== "stale") {
    write("error", `${message.cause}\n${message.remedy}`);
  }
  if (state && (trouble || message.type === "state")) draw(null);
}

function drop(why) {
  state = started = null;
  draw(why);
}

function send(instruction) {
  write("error", "");
  link.send(instruction);
}

function draw(newTrouble = trouble) {
  trouble = newTrouble;
  const choosing = maySteer && !trouble && !state.session;
  [$("chooser").hidden, $("stage").hidden] = [!choosing, choosing];
  $("controls").hidden = !maySteer || !state?.session;
  drawCue(trouble ?? state.cue);
  if (!state) return;
  drawHeader(state);
  for (const [id, [label, instruction]] of Object.entries(buttons())) {
    write(id, label);
    // Not `disabled`, which would lose the keyboard's focus at every take.
    $(id).setAttribute("aria-disabled", !instruction);
  }
  // Only once the word is really on the screen: a hidden page gets no frames.
  if (handsFree) requestAnimationFrame(startHandsFree);
}

function drawHeader({ participant, protocol, simulated, progress, take_seconds }) {
  const { filled, total, seconds_left } = progress;
  const left = seconds_left ? ` · ${Math.round(seconds_left / 60) || 1} min left` : "";
  write("who", [participant ?? protocol, simulated && "simulated"].filter(Boolean).join(" · "));
  write("count", total ? `${filled.toLocaleString()} of ${total.toLocaleString()}${left}` : "");
  $("progress").value = total ? filled / total : 0;
  $("clock").style.setProperty("--take", `${take_seconds}s`);
}

/** Each button's label, and the instruction that it sends now, if any. */
function buttons() {
  const { phase, prompt, recent } = trouble ? { recent: [] } : state;
  // The word being spoken, or else the one before: what the person saw as they pressed.
  const slot = ["speak", "saving"].includes(phase) ? prompt : recent.at(-1);
  const resting = ["paused", "waiting", "done"].includes(phase);
  return {
    go:
      phase === "paused"
        ? ["Go on", { type: "resume" }]
        : ["START", phase === "prompt" && { type: "start", prompt }],
    redo: ["Redo", slot && { type: "redo", slot }],
    rest: resting ? ["Leave", { type: "close" }] : ["Pause", phase && { type: "pause" }],
  };
}

function press(id) {
  const [, instruction] = buttons()[id];
  if (instruction?.type === "start" && performance.now() - shownAt < READING_MS) return;
  if (instruction) send(instruction);
}

function startHandsFree() {
  if (!handsFree || trouble || state.phase !== "prompt" || state.prompt.id === started) return;
  started = state.prompt.id;
  link.send({ type: "start", prompt: state.prompt, hands_free: true });
}

for (const id of ["go", "redo", "rest"]) $(id).onclick = () => press(id);
$("auto").onclick = () => {
  handsFree = !handsFree;
  $("auto").setAttribute("aria-pressed", handsFree);
  draw();
};

document.addEventListener("keydown", (event) => {
  const id = { " ": "go", r: "redo" }[event.key.toLowerCase()];
  if (!id || $("controls").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  if (id === "go" && event.target.matches("button")) return; // Space is that button's own.
  event.preventDefault();
  if (!event.repeat) press(id);
});
// After a click, Space must start the next word and not press that button again.
$("controls").addEventListener("click", (event) => event.detail && event.target.blur());
document.addEventListener("visibilitychange", stayAwake);
document.addEventListener("click", stayAwake); // Safari grants the lock only after a tap.
stayAwake();
