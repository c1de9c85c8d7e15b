// Loading all that the page will ever need, and running the model.

import { SOUND_HEADER_BYTES } from "./audio.js";
import * as ort from "./onnxruntime.js";

// A page must obey every policy that it has been given, and none can be taken back.
const NO_NETWORK = "default-src 'none'; script-src blob:; img-src data:";
const WARM_UP_SECONDS = 2.5;
const WARM_UP_MS = 500;
const MAX_WARM_UPS = 8;

async function fetched(name) {
  const response = await fetch(/\.(js|wasm)$/.test(name) ? name : name + location.search);
  if (!response.ok) throw new Error(`${name} is missing: the server says ${response.status}.`);
  return response;
}

function decoded(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes.buffer;
}

function forbidNetwork() {
  const policy = document.createElement("meta");
  policy.httpEquiv = "Content-Security-Policy";
  policy.content = NO_NETWORK;
  document.head.append(policy);
}

export class Model {
  /** How long the last answer took. */
  runMs = 0;
  #session;

  /** Once it returns, the page can make no request, even to its own server. */
  static async load() {
    const [settings, worklet, wasm, onnx] = await Promise.all([
      fetched("page.json").then((each) => each.json()),
      fetched("worklet.js").then((each) => each.text()),
      fetched("onnxruntime.wasm").then((each) => each.arrayBuffer()),
      fetched("model.onnx").then((each) => each.arrayBuffer()),
    ]);
    Object.assign(ort.env.wasm, { wasmBinary: wasm, numThreads: 1 });
    const model = new Model();
    model.settings = settings;
    model.worklet = URL.createObjectURL(new Blob([worklet], { type: "text/javascript" }));
    model.#session = await ort.InferenceSession.create(onnx, { logSeverityLevel: 3 });
    forbidNetwork();
    await model.#warmUp();
    return model;
  }

  get channels() {
    return this.settings.welcome.input_channels.length;
  }

  /** The `loop` to play at this rate, and the `filter` from it to the model's. Null if it is unfit. */
  atRate(rate) {
    const found = this.settings.rates[rate];
    if (!found) return null;
    return { loop: decoded(found.loop), filter: { ...found, taps: new Float32Array(decoded(found.taps)) } };
  }

  async answer(samples) {
    const began = performance.now();
    const shape = [1, this.channels, samples.length / this.channels];
    const out = await this.#session.run({ samples: new ort.Tensor("float32", samples, shape) });
    this.runMs = performance.now() - began;
    const probabilities = out.probabilities.data;
    const best = probabilities.indexOf(Math.max(...probabilities));
    const flags = ["heard", "unbroken", "moved", "known"].map((name) => [name, Boolean(out[name].data[0])]);
    return { ...Object.fromEntries(flags), word: this.settings.words[best], probability: probabilities[best] };
  }

  /** A browser compiles code well only once it has run, which the first word should not wait for. */
  async #warmUp() {
    const rate = this.settings.sample_rate;
    const loop = new Float32Array(this.atRate(rate).loop, SOUND_HEADER_BYTES);
    const samples = new Float32Array(this.channels * Math.round(WARM_UP_SECONDS * rate));
    for (let i = 0; i < samples.length; i++) samples[i] = loop[i % loop.length] + 1e-4 * Math.random();
    const until = performance.now() + WARM_UP_MS;
    for (let n = 0; n < MAX_WARM_UPS && performance.now() < until; n++) await this.answer(samples);
  }
}
