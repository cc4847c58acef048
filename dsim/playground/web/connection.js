// The line to the server, which notices when the server has stopped answering.

/** @import { Message } from "./types.js" */

const PING_MS = 1000;
const PINGS_MISSED = 2;

/**
 * Gives a function that sends a request, and says whether it could.
 * @param {(message: Message) => void} onMessage
 * @param {(state: "live" | "silent" | "closed") => void} onState Called at each change.
 */
export function connect(onMessage, onState) {
  const socket = new WebSocket(`ws://${location.host}/live`);
  const send = (/** @type {object} */ request) => {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(request));
    return socket.readyState === WebSocket.OPEN;
  };
  // A suspended server's socket stays open. Pings are counted, as a hidden tab's timers run late.
  let unanswered = 0;
  const pinging = setInterval(() => {
    if (unanswered === PINGS_MISSED) onState("silent");
    if (unanswered++ === 0) send({ type: "ping" });
  }, PING_MS);
  socket.addEventListener("open", () => send({ type: "ready" }));
  socket.addEventListener("close", () => {
    clearInterval(pinging);
    onState("closed");
  });
  socket.addEventListener("message", ({ data }) => {
    if (unanswered > PINGS_MISSED) onState("live");
    unanswered = 0;
    const message = JSON.parse(data, /[:,[]-?\d{16}/.test(data) ? keepDigits : undefined);
    if (message.type !== "pong") onMessage(message);
  });
  return send;
}

/**
 * A whole number that JavaScript would round becomes text.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepDigits(_key, value, { source = "" } = {}) {
  return /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? source : value;
}
