// What both pages that record show of the microphone.

import { CAPTURE_HEADER_BYTES } from "./audio.js";
import { cue } from "./cue.js";
import { $ } from "./page.js";

export const STARTING = cue("rest", "Starting", "Allow the microphone when the browser asks.");
export const PAUSED = cue("rest", "Paused", "The page was hidden, so the sound is off.");
export const BUSY = cue("again", "Interrupted", "A call or another app took the audio.\nTap Start to go on.");

export function insecure(remedy) {
  const why = "It was opened over plain HTTP, and a browser lends its microphone only to HTTPS.";
  return cue("fault", "This page cannot record", `${why}\n${remedy}`);
}

export function drawLevel(capture) {
  const peak = Math.max(...new Float32Array(capture, CAPTURE_HEADER_BYTES).map(Math.abs));
  $("meter").value = Math.max(0, $("meter").max + 20 * Math.log10(peak)) || 0;
}
