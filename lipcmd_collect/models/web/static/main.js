// The page: hold the button, mouth a word, and let go.

import { Duplex, explain } from "./audio.js";
import { onHold } from "./button.js";
import { cue, drawCue } from "./cue.js";
import { BUSY, drawLevel, insecure, PAUSED, STARTING } from "./microphone.js";
import { Model } from "./model.js";
import { $, element, stayAwake, write } from "./page.js";
import { Recording } from "./recording.js";

const SETTLE_MS = 600; // For the sound to arrive. A speaker also overshoots as it wakes.
const CHECK_SECONDS = 0.5;
const MAX_CHECKS = 6;
const IDLE_MS = 60_000; // The sound should not play to an empty room.
const SLOW_MS = 300; // A model that takes longer is worth a frame that says so.

const LOADING = cue("rest", "Loading", "The model comes to this phone, and runs here.");
const WAITING = cue("ready", "Tap Start", "Turn the volume up and Bluetooth off. The phone will play a very high sound, and listen to its echo.");
const CHECKING = cue("rest", "Keep still", "Listening to the sound…");
const READY = cue("ready", "Hold the button", "Put the microphone 2–4 cm from your lips. Then press, mouth one word, and let go.");
const MOUTH = cue("speak", "Mouth one word", "Then let go.");
const READING = cue("rest", "Reading");
const TOO_SHORT = cue("again", "Too short", "Keep holding the button until the word is over.");
const TOO_LONG = cue("again", "Too long", "Let go as soon as the word is over, and try again.");
const CANCELLED = cue("again", "No word", "The hold was broken off. Try again.");
const BROKEN = cue("again", "No word", "The sound broke up. Try again, with other apps closed.");
const STILL = cue("again", "No word", "Nothing moved. Bring the microphone closer to your lips, and mouth while you hold.");
const UNHEARD = cue("fault", "No sound", "The microphone does not hear the speaker. Turn the volume up and Bluetooth off. Some phones cannot carry so high a sound.");
const UNKNOWN = cue("again", "Don't know", "That is none of the model's words.");
const IDLE = cue("rest", "Paused", "Nothing was mouthed for a minute, so the sound is off.");

let model = null;
let audio = null;
let filter = null;
let ready = false; // The sound plays, and no answer is being worked out.
let recording = null;
let onFull = null;
let timer = null; // Until the sound has settled, and then until it is idle.

function show(what) {
  drawCue(what);
  write("status", filter ? "Microphone on" : "Microphone off");
  $("start").hidden = !model || Boolean(audio);
  $("stop").hidden = $("hold").hidden = !audio;
  $("hold").ariaDisabled = String(!ready);
}

function after(ms, action) {
  clearTimeout(timer);
  timer = setTimeout(action, ms);
}

function becomeReady(what) {
  [ready, recording] = [true, null];
  after(IDLE_MS, () => stop(IDLE));
  show(what);
}

function stop(why) {
  audio?.close();
  clearTimeout(timer);
  audio = filter = recording = null;
  ready = false;
  $("meter").value = 0;
  show(why);
}

async function start() {
  const opening = (audio = new Duplex(() => model.worklet));
  stayAwake();
  show(STARTING);
  try {
    await opening.open({ message: fromAudio, interrupted: () => stop(BUSY) });
    const granted = await opening.granted();
    if (audio === opening) play(granted);
  } catch (error) {
    if (audio === opening) stop(cue("fault", "Cannot record", explain(error)));
  }
}

function play({ rate, inputs, outputs }) {
  const { welcome, rates } = model.settings;
  const fitting = model.atRate(rate);
  if (audio.processing) throw new Error(`This browser keeps ${audio.processing} on, which spoils the echo.`);
  if (inputs < Math.max(...welcome.input_channels)) throw tooFew("input", inputs);
  if (outputs < Math.max(...welcome.output_channels)) throw tooFew("output", outputs);
  if (!fitting) {
    const why = `The audio runs at ${rate} Hz, and this model needs one of these rates: ${Object.keys(rates).join(", ")}.`;
    return stop(cue("fault", "Cannot record", `${why}\nSwitch Bluetooth off, then tap Start.`));
  }
  filter = fitting.filter;
  audio.tell(welcome);
  audio.tell(fitting.loop);
  show(CHECKING);
  $("hold").focus({ focusVisible: false });
  after(SETTLE_MS, () => checkSound(MAX_CHECKS));
}

/** Until the microphone hears the sound whole. The button works even if it never does. */
function checkSound(checksLeft) {
  record(CHECK_SECONDS, () =>
    read((answer) => {
      if (answer.heard && answer.unbroken) becomeReady(READY);
      else if (checksLeft > 1) checkSound(checksLeft - 1);
      else becomeReady(cueOf(answer));
    }),
  );
}

function record(seconds, whenFull) {
  recording = new Recording(filter, model.channels, Math.round(seconds * model.settings.sample_rate));
  onFull = whenFull;
}

function tooFew(direction, count) {
  return new Error(`This browser has ${count} ${direction} channel${count > 1 ? "s" : ""}, too few for this page.`);
}

function fromAudio(capture) {
  if (capture.inputs) return stop(cue("fault", "Cannot record", explain(tooFew("input", capture.inputs))));
  if (capture.type === "lost") return stop(BUSY);
  audio.tell({ type: "beat" }); // With none, as when this thread is frozen, the sound stops.
  drawLevel(capture);
  recording?.add(capture);
  if (recording?.full) onFull();
}

function press() {
  if (!ready) return false;
  record(model.settings.max_seconds, () => becomeReady(TOO_LONG));
  after(IDLE_MS, () => stop(IDLE));
  show(MOUTH);
  return true;
}

function release(timeStamp) {
  const { min_seconds, sample_rate } = model.settings;
  if (!ready || !recording) return;
  if (recording.frames < min_seconds * sample_rate) return becomeReady(TOO_SHORT);
  read((answer) => becomeReady(cueOf(answer, performance.now() - timeStamp)));
}

/** End the recording, and hand the model's answer on unless the sound was stopped meanwhile. */
async function read(then) {
  const [recorded, heardBy, held] = [recording, audio, ready];
  [ready, recording] = [false, null];
  if (held && model.runMs > SLOW_MS) {
    show(READING);
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  }
  try {
    const answer = await model.answer(recorded.samples());
    if (audio === heardBy) then({ ...answer, unbroken: answer.unbroken && !recorded.broken });
  } catch (error) {
    stop(cue("fault", "The model failed", `${error.message}\nLoad the page again.`));
  }
}

function cueOf({ heard, unbroken, moved, known, word, probability }, ms) {
  if (!heard) return UNHEARD;
  if (!unbroken) return BROKEN;
  if (!known) return moved ? UNKNOWN : STILL;
  return cue("done", "Recognised", `${Math.round(100 * probability)}%, in ${Math.round(ms)} ms`, word);
}

async function load() {
  show(LOADING);
  model = await Model.load();
  const { words, simulated } = model.settings;
  $("words").append(...words.map((word) => Object.assign(element("li", word), { dir: "auto" })));
  const caveat = simulated ? " This model learned from simulated takes, so it cannot read real lips." : "";
  write("note", `No sound leaves this phone, and nothing is stored.${caveat}`);
  show(WAITING);
}

onHold($("hold"), { press, release, cancel: () => ready && recording && becomeReady(CANCELLED) });
$("start").onclick = start;
$("stop").onclick = () => stop(WAITING);
document.addEventListener("visibilitychange", () => document.hidden && audio && stop(PAUSED));

if (isSecureContext) {
  load().catch((error) => show(cue("fault", "Cannot load the model", `${error.message}\nCheck that it is still served, and load the page again.`)));
} else {
  show(insecure("Serve it with --serve --lan, and scan the code."));
}
