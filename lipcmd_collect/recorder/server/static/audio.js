// The phone's speaker and microphone, with the browser's processing off.

const RAW = {
  echoCancellation: false,
  noiseSuppression: false,
  autoGainControl: false,
  voiceIsolation: false,
};
const MAX_CHANNELS = 8;
const PART = 4; // Of a sound, whose rest follows.
export const SOUND_HEADER_BYTES = 4;
export const CAPTURE_HEADER_BYTES = 16;
const LATENCY_SECONDS = 0.08; // Short buffers glitch, and the beep makes latency harmless.
const RESUME_MS = 3000;
const FADE_MS = 300;
const RETRY_MS = 500;
const FAILURES = {
  NotAllowedError: "The microphone is blocked.\nAllow it in this site's settings, then tap Start.",
  NotFoundError: "This device has no microphone.\nOpen the address on another.",
  NotReadableError: "Another app has the microphone.\nClose it, then tap Start.",
  NeedsTap: "The browser needs a tap before it plays sound.\nTap Start.",
};

const sleep = (ms) => new Promise((done) => setTimeout(done, ms));

/** The cause and the remedy, for an error of `Duplex.open`. */
export function explain(error) {
  return FAILURES[error.name] ?? `${error.message}\nTry another browser.`;
}

/** One message with the last one's header, and the samples of them all. */
function joined(messages) {
  const parts = messages.map((each) => new Uint8Array(each, SOUND_HEADER_BYTES));
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, SOUND_HEADER_BYTES));
  whole.set(new Uint8Array(messages.at(-1), 0, SOUND_HEADER_BYTES));
  let at = SOUND_HEADER_BYTES;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole.buffer;
}

export class Duplex {
  // Made at once, inside the tap. The rate is left to the device: forcing one costs the tone 7 dB.
  #context = new AudioContext({ latencyHint: LATENCY_SECONDS });
  #track = null;
  #node = null;
  #closed = false;
  #parts = [];
  #workletAddress;

  /** A browser remembers a failure by its address, so each attempt has another. */
  constructor(workletAddress = (attempt) => `/static/worklet.js?${attempt}`) {
    this.#workletAddress = workletAddress;
  }

  /** The name of any processing that the browser keeps on. */
  get processing() {
    const settings = this.#track.getSettings();
    return Object.keys(RAW).find((name) => settings[name]);
  }

  get rate() {
    return this.#context.sampleRate;
  }

  /** `on` has `message(captureOrLost)` and `interrupted()`. */
  async open(on) {
    const context = this.#context;
    const stream = await navigator.mediaDevices.getUserMedia({ audio: RAW });
    [this.#track] = stream.getAudioTracks();
    if (this.#closed) return this.#track.stop();
    await this.#askForEveryChannel();
    await this.#loadWorklet();
    await Promise.race([context.resume(), sleep(RESUME_MS)]);
    if (context.state !== "running") throw new DOMException("No tap yet.", "NeedsTap");
    const { destination } = context;
    if (destination.maxChannelCount > 2) {
      destination.channelCount = Math.min(destination.maxChannelCount, MAX_CHANNELS);
    }
    const outputChannelCount = [destination.channelCount];
    this.#node = new AudioWorkletNode(context, "duplex", { outputChannelCount });
    this.#node.port.onmessage = ({ data }) => this.#closed || on.message(data);
    context.createMediaStreamSource(stream).connect(this.#node).connect(destination);
    const interrupted = () => this.#closed || on.interrupted();
    context.onstatechange = () => context.state === "running" || interrupted();
    this.#track.onmute = this.#track.onended = this.#node.onprocessorerror = interrupted;
  }

  /** Only now: in `getUserMedia`, the wish could choose another microphone. */
  async #askForEveryChannel() {
    const channelCount = Math.min(this.#track.getCapabilities?.().channelCount?.max, MAX_CHANNELS);
    if (channelCount > this.#track.getSettings().channelCount) {
      await this.#track.applyConstraints({ ...RAW, channelCount }).catch(() => {});
    }
  }

  /** It comes over the network, which may be down. */
  async #loadWorklet() {
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.#context.audioWorklet.addModule(this.#workletAddress(attempt));
      } catch (error) {
        if (error.name !== "AbortError" || this.#closed) throw error;
        await sleep(RETRY_MS);
      }
    }
  }

  async granted() {
    const hints = await navigator.userAgentData?.getHighEntropyValues(["model"]).catch(() => {});
    const settings = this.#track.getSettings();
    const plain = Object.entries(settings).filter(([, value]) => typeof value !== "object");
    return {
      rate: this.rate,
      model: hints?.model || hints?.platform || navigator.platform,
      browser: navigator.userAgent,
      microphone: this.#track.label,
      settings: Object.fromEntries(plain),
      inputs: settings.channelCount || 1,
      outputs: this.#context.destination.channelCount,
    };
  }

  tell(message) {
    if (message instanceof ArrayBuffer) return this.#tellSound(message);
    if (message.type === "welcome") this.#parts = [];
    this.#node?.port.postMessage(message);
  }

  /** Joined here and handed over, since copying a long loop would stall the audio thread. */
  #tellSound(message) {
    this.#parts.push(message);
    if (new DataView(message).getUint32(0, true) === PART) return this.tell({ type: "beat" });
    const sound = joined(this.#parts.splice(0));
    this.#node?.port.postMessage(sound, [sound]);
  }

  close() {
    this.#closed = true;
    this.tell({ type: "lost" });
    this.#track?.stop();
    setTimeout(() => this.#context.close(), FADE_MS);
  }
}
