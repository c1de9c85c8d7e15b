// The audio thread of the phone: it plays what it was given, and numbers what it hears.

const MAX_BLOCK_FRAMES = 1024;
const HEADER_BYTES = 16;
const [PLAY, LOOP_EACH] = [2, 3];
const DITHER = 2 ** -15; // As on a sound card, so that no two takes of a loopback are the same.
const MAX_SHORT_SECONDS = 1; // An input may have fewer channels until the microphone's data flows.
// The audio clock stands still while a phone suspends the page, so only the wall clock tells.
const SUSPENDED_MS = 400;

/** The same as `Mixer` in devices/mixer.py. A loop has a row for each channel, or one for all. */
class Mixer {
  wanted = null;
  sounds = [];
  #frames = 0;
  #looping = null;
  #risen = 0;
  #played = 0;

  render(out, rampFrames) {
    if (this.#risen === 0) this.#looping = this.wanted;
    const rows = this.#looping;
    for (let i = 0; i < out[0].length; i++, this.#frames++) {
      const gain = rows ? this.#nextGain(rampFrames) : 0;
      const sound = this.sounds.length ? this.#nextOfSound() : 0;
      for (let c = 0; c < out.length; c++) {
        const row = rows?.[c % rows.length];
        out[c][i] = row ? gain * row[this.#frames % row.length] + sound : sound;
      }
    }
  }

  #nextGain(rampFrames) {
    const step = this.#looping === this.wanted ? 1 : -1;
    this.#risen = Math.max(0, Math.min(this.#risen + step, rampFrames));
    if (this.#risen === rampFrames) return 1;
    return Math.sin((Math.PI / 2) * (this.#risen / rampFrames)) ** 2;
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

/** Views of `samples`, which holds each row in turn. */
function rowsOf(samples, count) {
  const frames = samples.length / count;
  return Array.from({ length: count }, (_, c) => samples.subarray(c * frames, (c + 1) * frames));
}

class DuplexProcessor extends AudioWorkletProcessor {
  #mixer = new Mixer();
  #welcome = null;
  #linked = false;
  #sounds = 0;
  #frame = 0;
  #heardFrame = 0;
  #calledAt = Date.now();
  #glitch = false;
  #block = null;
  #rows = [];
  #filled = 0;
  #shortFrames = 0;

  constructor() {
    super();
    this.port.onmessage = ({ data }) => this.#obey(data);
  }

  #obey(message) {
    this.#heardFrame = this.#frame;
    if (message instanceof ArrayBuffer) this.#accept(message);
    else if (message.type === "welcome") this.#link(message);
    else if (message.type === "lost") this.#unlink();
  }

  #accept(sound) {
    const mode = new DataView(sound).getUint32(0, true);
    const samples = sound.byteLength > 4 ? new Float32Array(sound, 4) : null;
    const rows = mode === LOOP_EACH ? this.#welcome.output_channels.length : 1;
    if (mode !== PLAY) this.#mixer.wanted = samples && rowsOf(samples, rows);
    else if (samples) this.#mixer.sounds.push(samples);
    this.#sounds++;
  }

  #link(welcome) {
    const channels = welcome.input_channels.length;
    const fitting = Math.floor((welcome.max_capture_bytes - HEADER_BYTES) / 4 / channels);
    this.#block = new Float32Array(channels * Math.min(fitting, MAX_BLOCK_FRAMES));
    this.#rows = rowsOf(this.#block, channels);
    [this.#welcome, this.#linked] = [welcome, true];
    this.#sounds = this.#filled = this.#shortFrames = 0;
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
    if (this.#linked) this.#capture(input);
    this.#frame += output[0].length;
    return true;
  }

  #play(output) {
    const { lost_seconds, ramp_seconds, output_channels } = this.#welcome;
    // Counted here, so that the tone stops even if the page's own thread is frozen.
    if (this.#linked && this.#frame - this.#heardFrame > lost_seconds * sampleRate) {
      this.#unlink();
      this.port.postMessage({ type: "lost" });
    }
    const speakers = output_channels.map((channel) => output[channel - 1]);
    this.#mixer.render(speakers, Math.round(ramp_seconds * sampleRate));
    for (let i = 0; i < speakers[0].length; i++) {
      const dither = DITHER * (2 * Math.random() - 1);
      for (const speaker of speakers) speaker[i] &&= speaker[i] + dither;
    }
  }

  #capture(input) {
    const microphones = this.#welcome.input_channels.map((channel) => input[channel - 1]);
    if (microphones.includes(undefined)) return this.#miss(input);
    const frames = this.#rows[0].length;
    for (let i = 0; i < input[0].length; i++) {
      for (let c = 0; c < microphones.length; c++) this.#rows[c][this.#filled] = microphones[c][i];
      if (++this.#filled === frames) this.#deliver(this.#frame + i + 1 - frames);
    }
    this.#shortFrames = 0;
  }

  /** A browser may hand over fewer channels than it says that it granted. */
  #miss(input) {
    this.#filled = 0; // The next block's frame number shows the gap.
    this.#shortFrames += input[0]?.length ?? 0;
    if (this.#shortFrames < MAX_SHORT_SECONDS * sampleRate) return;
    this.#unlink();
    this.port.postMessage({ type: "lost", inputs: input.length });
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

registerProcessor("duplex", DuplexProcessor);
