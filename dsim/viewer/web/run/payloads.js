// A message's payload: TCP segments and UDP datagrams in words, and any other as a value.

import { printable, textIn } from "../display/bytes.js";
import { clipped, count, isRecord, typeOf, valueText } from "../display/format.js";

const HTTP_REQUEST = /^([A-Z]{3,7} \S+) HTTP\/1\.[01]\r\n/;
const HTTP_RESPONSE = /^HTTP\/1\.[01] (\d{3}[^\r\n]*)\r\n/;
const FIRST_LINE_BYTES = 400;

/**
 * What a socket sent keeps its lines.
 * @param {unknown} payload
 * @param {number} most
 */
export function payloadText(payload, most) {
  const packet = packetOf(payload);
  if (!packet) return valueText(payload, most);
  const { title, data, room } = packet;
  if (typeof room === "number") return `${title}: for ${count(room)} more bytes`;
  return clipped(data === undefined ? title : `${title}\n${dataText(data, most)}`, most);
}

/**
 * `GET /orders` or `200 OK`, if the payload begins an HTTP request or response.
 * @param {unknown} payload
 */
export function httpText(payload) {
  const data = packetOf(payload)?.data;
  if (data === undefined) return undefined;
  const text = dataText(data, FIRST_LINE_BYTES);
  return (HTTP_REQUEST.exec(text) ?? HTTP_RESPONSE.exec(text))?.[1];
}

/**
 * @param {unknown} payload
 * @returns {{title: string, data: unknown, room?: unknown} | undefined}
 */
function packetOf(payload) {
  if (!isRecord(payload)) return undefined;
  const { tcp, ports, data, bytes: room, source_port: source, port } = payload;
  const size = Object.keys(payload).length;
  if (typeof tcp === "string" && typeof ports === "string") {
    if (size > (data === undefined && typeof room !== "number" ? 2 : 3)) return undefined;
    return { title: `${typeOf(payload)} ${ports.replace(">", " → ")}`, data, room };
  }
  const hasPorts = typeof source === "number" && typeof port === "number";
  if (payload.$ !== "Datagram" || !hasPorts || data === undefined || size > 4) return undefined;
  return { title: `UDP ${source} → ${port}`, data };
}

/**
 * @param {unknown} data
 * @param {number} most
 */
function dataText(data, most) {
  if (typeof data === "string") return printable(data.slice(0, most));
  const text = isRecord(data) && typeof data.$bytes === "string" ? textIn(data.$bytes, most) : null;
  return text ?? valueText(data, most);
}
