// The phone's page: it joins the audio to the link, and shows what the recorder says.

import { Duplex, explain } from "./audio.js";
import { drawChoices, onTouch } from "./choices.js";
import { cue, drawCue } from "./cue.js";
import { Link } from "./link.js";
import { BUSY, drawLevel, insecure, PAUSED, STARTING } from "./microphone.js";
import { $, stayAwake, write } from "./page.js";

const [HIDDEN, INTERRUPTED, STOPPED] = [4001, 4002, 4003];
const MAX_UNSENT_SECONDS = 10; // What is dropped beyond it shows as a gap.
const STALE_MS = 1500; // Three heartbeats. With no message for so long, a word is hidden.
// Opening the microphone again may need a tap, so it outlasts a short loss of the link.
const RELEASE_MS = 30_000;

const CONNECTING = cue("rest", "Connecting");
const STALLED = cue("again", "Wait", "The link to the recorder is slow.");
const OFFLINE = cue("again", "Reconnecting", "The link to the recorder is lost, so the sound is off.");
const ENDED = "The recorder has ended.";

const page = pageId();
let link = null; // Null while the page is hidden, and once it was refused or the recorder ended.
let audio = null;
let hello = null; // Once the audio is open.
let welcomed = false;
let maxUnsentBytes = 0;
let wanted = false; // Start was tapped, so the audio opens whenever the link does.
let told = CONNECTING; // What the recorder said last, or why it says nothing.
let choices = null; // The buttons that came with it.
let notice = null; // What only a tap puts right. It hides `told`.
let stalled = false;
let staleTimer = null;
let releaseTimer = null;

/** Kept, so that a phone is still the same one after a reload, or a second scan of the code. */
function pageId() {
  const fresh = String(Math.random());
  try {
    return (localStorage.page ??= fresh);
  } catch {
    return fresh;
  }
}

function draw() {
  const starting = audio && !welcomed && told !== OFFLINE;
  drawCue(notice ?? (starting ? STARTING : stalled && told.word ? STALLED : told));
  drawChoices(welcomed && !stalled ? choices : null);
  write("status", hello ? "Microphone on" : "Microphone off");
  $("controls").hidden = Boolean(audio);
  $("stop").hidden = !audio;
  if (!welcomed) $("meter").value = 0;
}

function connect() {
  told = CONNECTING;
  link = new Link({ open, message: fromRecorder, lost, refused, ended });
}

function open() {
  link.send(hello ?? { type: "standby", page });
  if (wanted && !audio && !notice) start();
}

async function start() {
  const opening = (audio = new Duplex());
  [wanted, notice] = [true, null];
  $("start").classList.add("main");
  if (!link) connect();
  else if (told === OFFLINE) releaseLater();
  stayAwake();
  draw();
  try {
    await opening.open({ message: fromAudio, interrupted });
    const granted = await opening.granted();
    if (audio !== opening) return;
    link.send((hello = { type: "hello", page, ...granted }));
    draw();
  } catch (error) {
    if (audio === opening) stop(cue("fault", "Cannot record", explain(error)));
  }
}

/** Release the microphone and close the link. `code` tells the recorder why. */
function release(code) {
  link?.close(code);
  audio?.close();
  clearTimeout(releaseTimer);
  link = audio = hello = releaseTimer = null;
  welcomed = false;
}

function standBy(code) {
  release(code);
  if (!document.hidden) connect();
  draw();
}

function releaseLater() {
  releaseTimer ??= setTimeout(() => standBy(STOPPED), RELEASE_MS);
}

function stop(why) {
  [wanted, notice] = [false, why];
  standBy(STOPPED);
}

/** The link stays closed, or a new recorder's refusal would replace what is shown. */
function finish(why) {
  [wanted, notice] = [false, why];
  release(STOPPED);
  draw();
}

function fromAudio(capture) {
  if (capture.inputs) hello.inputs = capture.inputs; // The next hello is refused, with the reason.
  if (capture.type === "lost") return link.reconnect();
  if (welcomed && link.unsentBytes < maxUnsentBytes) link.send(capture);
  drawLevel(capture);
}

function fromRecorder(message) {
  audio?.tell(message);
  clearTimeout(releaseTimer);
  clearTimeout(staleTimer);
  staleTimer = setTimeout(() => setStalled(true), STALE_MS);
  releaseTimer = null;
  if (message.type === "cue") {
    ({ cue: told, choices } = message);
    write("note", message.note);
  }
  if (message.type === "welcome") {
    [welcomed, told, choices] = [true, STARTING, null];
    maxUnsentBytes = MAX_UNSENT_SECONDS * hello.rate * message.input_channels.length * 4;
    link.lostMs = 1000 * message.lost_seconds;
  }
  setStalled(false);
}

function setStalled(value) {
  stalled = value;
  draw();
}

function lost() {
  [welcomed, told] = [false, OFFLINE];
  audio?.tell({ type: "lost" });
  if (audio) releaseLater();
  draw();
}

/** A reason that is too long for a close frame has come as a cue. */
function refused(reason) {
  finish(cue("fault", "Cannot record", told.look === "fault" ? told.detail : reason));
}

/** A verdict or a fault stays to be read. */
function ended() {
  $("start").classList.remove("main"); // It is of use only if the next recorder has this token.
  const kept = ["done", "fault"].includes(told.look) && !told.word;
  finish(kept ? { ...told, detail: `${told.detail}\n${ENDED}` } : cue("rest", "Ended", ENDED));
}

function interrupted() {
  notice = BUSY;
  standBy(INTERRUPTED);
}

document.addEventListener("visibilitychange", () => {
  if (document.hidden && link) {
    release(HIDDEN);
    told = PAUSED;
  } else if (!document.hidden && !link && (wanted || !notice)) {
    notice = null;
    connect();
  }
  draw();
});
document.addEventListener("click", () => stayAwake()); // Safari grants the lock only after a tap.
onTouch((choice) => welcomed && link.send({ type: "touch", ...choice }));
$("start").onclick = start;
$("stop").onclick = () => stop(null);

if (isSecureContext) {
  connect();
} else {
  notice = insecure("Start the recorder with --lan, and scan its code.");
  $("start").hidden = true;
}
draw();
