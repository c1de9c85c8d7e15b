// The audio thread of the phone: it plays what it was given, and numbers what it hears.

const BLOCK_FRAMES = 1024;
const HEADER_BYTES = 16;
const LOOP = 1;
// The audio clock stands still while a phone suspends the page, so only the wall clock tells.
const SUSPENDED_MS = 400;

/** The twin of `Mixer` in devices/mixer.py. */
class Mixer {
  wanted = null;
  sounds = [];
  #looping = null;
  #position = 0;
  #risen = 0;
  #played = 0;

  render(out, rampFrames) {
    for (let i = 0; i < out.length; i++) {
      if (this.#risen === 0) this.#looping = this.wanted;
      out[i] = this.#looping ? this.#nextOfLoop(rampFrames) : 0;
      if (this.sounds.length) out[i] += this.#nextOfSound();
    }
  }

  #nextOfLoop(rampFrames) {
    const step = this.#looping === this.wanted ? 1 : -1;
    this.#risen = Math.min(this.#risen + step, rampFrames);
    this.#position = (this.#position + 1) % this.#looping.length;
    const sample = this.#looping[this.#position];
    if (this.#risen === rampFrames) return sample;
    return sample * Math.sin((Math.PI / 2) * (this.#risen / rampFrames)) ** 2;
  }

  #nextOfSound() {
    const sample = this.sounds[0][this.#played++];
    if (this.#played === this.sounds[0].length) {
      this.sounds.shift();
      this.#played = 0;
    }
    return sample;
  }
}

class End extends AudioWorkletProcessor {
  #mixer = new Mixer();
  #welcome = null;
  #linked = false;
  #sounds = 0;
  #frame = 0;
  #heardFrame = 0;
  #calledAt = Date.now();
  #glitch = false;
  #block = new Float32Array(BLOCK_FRAMES);
  #filled = 0;

  constructor() {
    super();
    this.port.onmessage = ({ data }) => this.#obey(data);
  }

  #obey(message) {
    this.#heardFrame = this.#frame;
    if (message instanceof ArrayBuffer) {
      const samples = message.byteLength > 4 ? new Float32Array(message, 4) : null;
      if (new DataView(message).getUint32(0, true) === LOOP) this.#mixer.wanted = samples;
      else if (samples) this.#mixer.sounds.push(samples);
      this.#sounds++;
    } else if (message.type === "welcome") {
      [this.#welcome, this.#linked, this.#sounds, this.#filled] = [message, true, 0, 0];
    } else if (message.type === "lost") {
      this.#unlink();
    }
  }

  #unlink() {
    this.#linked = false;
    this.#mixer.wanted = null;
  }

  process([input], [output]) {
    // Chromium's `currentFrame` sometimes lags by a call, but never runs ahead.
    const skipped = currentFrame > this.#frame;
    if (skipped) this.#frame = currentFrame;
    const now = Date.now();
    this.#glitch ||= skipped || now - this.#calledAt > SUSPENDED_MS;
    this.#calledAt = now;
    if (this.#welcome) this.#play(output);
    if (this.#linked) this.#capture(input[this.#welcome.input_channel - 1]);
    this.#frame += output[0].length;
    return true;
  }

  #play(output) {
    const { lost_seconds, ramp_seconds, output_channels } = this.#welcome;
    // Counted here, so that the tone stops even if the page's own thread is frozen.
    if (this.#linked && this.#frame - this.#heardFrame > lost_seconds * sampleRate) {
      this.#unlink();
      this.port.postMessage("lost");
    }
    const first = output[output_channels[0] - 1];
    this.#mixer.render(first, Math.round(ramp_seconds * sampleRate));
    for (const channel of output_channels) output[channel - 1].set(first);
  }

  #capture(samples) {
    if (!samples) {
      this.#filled = 0; // The next block's frame number shows the gap.
      return;
    }
    for (let i = 0; i < samples.length; i++) {
      this.#block[this.#filled++] = samples[i];
      if (this.#filled === BLOCK_FRAMES) this.#deliver(this.#frame + i + 1 - BLOCK_FRAMES);
    }
  }

  #deliver(frame) {
    const capture = new ArrayBuffer(HEADER_BYTES + this.#block.byteLength);
    const header = new DataView(capture);
    header.setBigUint64(0, BigInt(frame), true);
    header.setUint32(8, this.#sounds, true);
    header.setUint32(12, this.#glitch, true);
    new Float32Array(capture, HEADER_BYTES).set(this.#block);
    this.port.postMessage(capture, [capture]);
    [this.#filled, this.#glitch] = [0, false];
  }
}

registerProcessor("end", End);
