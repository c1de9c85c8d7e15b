// The phone's speaker and microphone, with the browser's processing off.

const RAW = {
  echoCancellation: false,
  noiseSuppression: false,
  autoGainControl: false,
  voiceIsolation: false,
};
const LATENCY_SECONDS = 0.08; // Short buffers glitch, and the beep makes latency harmless.
const RESUME_MS = 3000;
const FADE_MS = 300;
const RETRY_MS = 500;

const sleep = (ms) => new Promise((done) => setTimeout(done, ms));

export class Duplex {
  // Made at once, inside the tap. The rate is left to the device: forcing one costs the tone 7 dB.
  #context = new AudioContext({ latencyHint: LATENCY_SECONDS });
  #track = null;
  #node = null;
  #closed = false;

  get rate() {
    return this.#context.sampleRate;
  }

  /** `on` has `message(bufferOrLost)` and `interrupted()`. */
  async open(on) {
    const context = this.#context;
    const stream = await navigator.mediaDevices.getUserMedia({ audio: RAW });
    [this.#track] = stream.getAudioTracks();
    if (this.#closed) return this.#track.stop();
    await this.#loadWorklet();
    await Promise.race([context.resume(), sleep(RESUME_MS)]);
    if (context.state !== "running") throw new DOMException("No tap yet.", "NeedsTap");
    this.#node = new AudioWorkletNode(context, "end", { outputChannelCount: [2] });
    this.#node.port.onmessage = ({ data }) => this.#closed || on.message(data);
    context.createMediaStreamSource(stream).connect(this.#node).connect(context.destination);
    const interrupted = () => this.#closed || on.interrupted();
    context.onstatechange = () => context.state === "running" || interrupted();
    this.#track.onmute = this.#track.onended = this.#node.onprocessorerror = interrupted;
  }

  /** It comes over the network, which may be down. A browser remembers a failure by its address. */
  async #loadWorklet() {
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.#context.audioWorklet.addModule(`/static/worklet.js?${attempt}`);
      } catch (error) {
        if (error.name !== "AbortError" || this.#closed) throw error;
        await sleep(RETRY_MS);
      }
    }
  }

  async granted() {
    const hints = await navigator.userAgentData?.getHighEntropyValues(["model"]).catch(() => {});
    const settings = Object.entries(this.#track.getSettings());
    return {
      rate: this.rate,
      model: hints?.model || hints?.platform || navigator.platform,
      browser: navigator.userAgent,
      microphone: this.#track.label,
      settings: Object.fromEntries(settings.filter(([, value]) => typeof value !== "object")),
    };
  }

  tell(message) {
    this.#node?.port.postMessage(message);
  }

  close() {
    this.#closed = true;
    this.tell({ type: "lost" });
    this.#track?.stop();
    setTimeout(() => this.#context.close(), FADE_MS);
  }
}
