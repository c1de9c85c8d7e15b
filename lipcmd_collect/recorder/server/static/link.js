// A page's WebSocket to the recorder, which mends itself.

const RETRY_MS = 500;
const PROBE_MS = 3000;
const [GOING_AWAY, REFUSED] = [1001, 4000];
const FINAL_STATUSES = [401, 404, 409, 429];
const OLD_TOKEN = "The recorder was started again.\nScan its new code.";

export class Link {
  /** With no message for so long, the connection is given up and made again. */
  lostMs = 8000;
  #socket = null;
  #timer = null;
  #closed = false;
  #on;

  /**
   * `on` has `open()`, `message(objectOrBuffer)`, `lost()` and `refused(reason)`.
   * With `ended()` too, a recorder that quits is not waited for.
   */
  constructor(on) {
    this.#on = on;
    this.#connect();
  }

  get unsentBytes() {
    return this.#socket?.bufferedAmount ?? 0;
  }

  /** While the link is down a message is dropped: it would be stale on arrival. */
  send(message) {
    if (this.#socket?.readyState !== WebSocket.OPEN) return;
    this.#socket.send(message instanceof ArrayBuffer ? message : JSON.stringify(message));
  }

  close(code) {
    this.#closed = true;
    this.#drop(code);
  }

  reconnect() {
    if (!this.#socket) return;
    this.#drop();
    this.#timer = setTimeout(() => this.#probe(), RETRY_MS);
    this.#on.lost();
  }

  /**
   * No socket is tried until the page's own address answers: after each one that fails, Firefox
   * waits longer, up to a minute. The answer also says why a handshake fails, which browsers hide.
   */
  async #probe() {
    const signal = AbortSignal.timeout(PROBE_MS);
    const answer = await fetch(location.href, { signal }).catch(() => {});
    if (this.#closed) return;
    if (answer?.ok) this.#connect();
    else if (FINAL_STATUSES.includes(answer?.status)) this.#refuse(OLD_TOKEN);
    else this.#timer = setTimeout(() => this.#probe(), RETRY_MS);
  }

  #connect() {
    const { protocol, host, pathname, search } = location;
    const socket = new WebSocket(`${protocol.replace("http", "ws")}//${host}${pathname}${search}`);
    this.#socket = socket;
    socket.binaryType = "arraybuffer";
    socket.onopen = () => this.#on.open?.();
    socket.onmessage = ({ data }) => {
      this.#watch();
      this.#on.message(typeof data === "string" ? JSON.parse(data) : data);
    };
    socket.onclose = ({ code, reason }) => {
      if (code === REFUSED) this.#refuse(reason);
      else if (code === GOING_AWAY && this.#on.ended) this.#end();
      else this.reconnect();
    };
    this.#watch();
  }

  #watch() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.reconnect(), this.lostMs);
  }

  #refuse(reason) {
    this.close();
    this.#on.refused(reason);
  }

  #end() {
    this.close();
    this.#on.ended();
  }

  /** What is still on its way over the old socket, such as a beep, is never acted on. */
  #drop(code) {
    clearTimeout(this.#timer);
    if (!this.#socket) return;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close(code);
    this.#socket = null;
  }
}
