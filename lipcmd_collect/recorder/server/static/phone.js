// The phone as an end: it joins the audio to the link, and says how they are.

import { Duplex } from "./audio.js";
import { Link } from "./link.js";
import { $, stayAwake, write } from "./page.js";

const [HIDDEN, INTERRUPTED, STOPPED] = [4001, 4002, 4003];
const HEADER_BYTES = 16;
const MOST_UNSENT_BYTES = 2_000_000; // Ten seconds. What is dropped beyond it shows as a gap.
const PAGE = String(Math.random());

const INTRODUCTION =
  "It plays the tone and hears the echo.\nTurn the volume up, and switch Bluetooth off.";
const FAILURES = {
  NotAllowedError: "The microphone is blocked.\nAllow it in this site's settings, then tap Start.",
  NotFoundError: "This device has no microphone.\nOpen the address on another.",
  NotReadableError: "Another app has the microphone.\nClose it, then tap Start.",
  NeedsTap: "The browser needs a tap before it plays sound.\nTap Start.",
};

let audio = null;
let link = null;
let welcomed = false;
let startOnReturn = false;

function show(look, headline, detail) {
  document.body.dataset.look = look;
  write("headline", headline);
  write("detail", detail);
  write("rate", audio ? `${audio.rate / 1000} kHz` : "");
  $("start").hidden = Boolean(audio);
  $("stop").hidden = $("level").hidden = !audio;
  $("meter").value = 0;
}

async function start() {
  const opening = (audio = new Duplex());
  show("rest", "Starting", "Allow the microphone when the browser asks.");
  stayAwake();
  try {
    await opening.open({ message: fromAudio, interrupted });
    const hello = { type: "hello", page: PAGE, ...(await opening.granted()) };
    if (audio !== opening) return;
    link = new Link({ open: () => link.send(hello), message: fromRecorder, lost, refused });
  } catch (error) {
    if (audio === opening) refused(FAILURES[error.name] ?? `${error.message}\nTry another browser.`);
  }
}

function stop(farewell) {
  link?.close(farewell);
  audio?.close();
  link = audio = null;
  welcomed = false;
}

function fromAudio(capture) {
  if (capture === "lost") return link?.reconnect();
  if (welcomed && link.unsentBytes < MOST_UNSENT_BYTES) link.send(capture);
  const peak = Math.max(...new Float32Array(capture, HEADER_BYTES).map(Math.abs));
  $("meter").value = Math.max(0, $("meter").max + 20 * Math.log10(peak)) || 0;
}

function fromRecorder(message) {
  audio.tell(message);
  if (message.type !== "welcome") return;
  welcomed = true;
  link.lostMs = 1000 * message.lost_seconds;
  show("done", "Connected", "Keep this page open, with the microphone 2–4 cm from the lips.");
}

function lost() {
  welcomed = false;
  audio.tell({ type: "lost" });
  show("again", "Reconnecting", "The link to the recorder is lost, so the tone is off.");
}

function refused(reason) {
  stop(STOPPED);
  show("fault", "Cannot record", reason);
}

function interrupted() {
  startOnReturn = true;
  stop(INTERRUPTED);
  show("again", "Interrupted", "A call or another app took the audio.\nTap Start to go on.");
}

function rest() {
  startOnReturn = false;
  stop(STOPPED);
  show("rest", "Record with this phone", INTRODUCTION);
}

document.addEventListener("visibilitychange", () => {
  if (document.hidden && audio) {
    startOnReturn = true;
    stop(HIDDEN);
    show("rest", "Paused", "The page was hidden, so the tone is off.");
  } else if (!document.hidden && startOnReturn && !audio) {
    startOnReturn = false;
    start();
  }
});
$("start").onclick = start;
$("stop").onclick = rest;

if (isSecureContext) {
  rest();
} else {
  const why = "It was opened over plain HTTP, and a browser lends its microphone only to HTTPS.";
  show("fault", "This page cannot record", `${why}\nStart the recorder with --lan, and scan its code.`);
  $("start").hidden = true;
}
