// A page's WebSocket to the recorder, which mends itself.

const RETRY_MS = 500;
const REFUSED = 4000;
const FINAL_STATUSES = [401, 404, 409, 429];
const OLD_TOKEN = "The recorder was started again.\nScan its new code.";

export class Link {
  /** With no message for so long, the connection is given up and made again. */
  lostMs = 8000;
  #socket = null;
  #timer = null;
  #closed = false;
  #on;

  /** `on` has `open()`, `message(objectOrBuffer)`, `lost()` and `refused(reason)`. */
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

  async reconnect() {
    if (!this.#socket) return;
    this.#drop();
    this.#on.lost();
    // A browser hides why a handshake failed, but the page's own address answers alike.
    const answer = await fetch(location.href, { signal: AbortSignal.timeout(2000) }).catch(() => {});
    if (this.#closed) return;
    if (FINAL_STATUSES.includes(answer?.status)) this.#refuse(OLD_TOKEN);
    else this.#timer = setTimeout(() => this.#connect(), RETRY_MS);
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
    socket.onclose = ({ code, reason }) => (code === REFUSED ? this.#refuse(reason) : this.reconnect());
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

  /** What is still on its way over the old socket, such as a beep, is never acted on. */
  #drop(code) {
    clearTimeout(this.#timer);
    if (!this.#socket) return;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close(code);
    this.#socket = null;
  }
}
