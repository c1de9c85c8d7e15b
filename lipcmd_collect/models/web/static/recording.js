// The samples of one hold of the button, brought to the model's rate as they arrive.

import { CAPTURE_HEADER_BYTES } from "./audio.js";

export class Recording {
  /** Frames were lost, which would read as a movement. */
  broken = false;
  #filter;
  #inputs;
  #outputs;
  #filled = 0;
  #made = 0;
  #nextFrame = null;

  /** `filter` is `resampling_filter` of page.py. `frames` is the most that is kept, at its rate. */
  constructor(filter, channels, frames) {
    const rows = (length) => Array.from({ length: channels }, () => new Float32Array(length));
    this.#filter = filter;
    this.#inputs = rows(Math.ceil((frames * filter.down) / filter.up) + filter.taps.length / filter.up);
    this.#outputs = rows(frames);
  }

  get frames() {
    return this.#made;
  }

  get full() {
    return this.#made === this.#outputs[0].length;
  }

  add(capture) {
    const header = new DataView(capture);
    const samples = new Float32Array(capture, CAPTURE_HEADER_BYTES);
    const frames = samples.length / this.#inputs.length;
    const frame = Number(header.getBigUint64(0, true));
    this.broken ||= header.getUint32(12, true) > 0 || (this.#nextFrame ?? frame) !== frame;
    this.#nextFrame = frame + frames;
    const fitting = Math.min(frames, this.#inputs[0].length - this.#filled);
    this.#inputs.forEach((row, c) => row.set(samples.subarray(c * frames, c * frames + fitting), this.#filled));
    this.#filled += fitting;
    this.#resample();
  }

  /** Each channel in turn. */
  samples() {
    const all = new Float32Array(this.#outputs.length * this.#made);
    this.#outputs.forEach((row, c) => all.set(row.subarray(0, this.#made), c * this.#made));
    return all;
  }

  /** Only where the whole filter has samples, so that no edge reaches the model. */
  #resample() {
    const { up, down, taps } = this.#filter;
    const width = taps.length / up;
    const end = Math.min(Math.ceil(((this.#filled - width + 1) * up) / down), this.#outputs[0].length);
    this.#inputs.forEach((input, c) => {
      const output = this.#outputs[c];
      for (let n = this.#made; n < end; n++) {
        const first = Math.floor((n * down) / up);
        const row = (n % up) * width;
        let sum = 0;
        for (let k = 0; k < width; k++) sum += taps[row + k] * input[first + k];
        output[n] = sum;
      }
    });
    this.#made = Math.max(this.#made, end);
  }
}
