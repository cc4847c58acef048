// Bytes as text where they are text, as most of what programs send is, and otherwise in hex.

const SAMPLE_BYTES = 32;
const LEAST_SHARE_OF_TEXT = 0.75;
const HEX = /^([0-9a-f]{2})*$/;
// What would be invisible, or could reorder the text around it.
const UNPRINTABLE = /[^\P{C}\t\n\r]/gu;

/**
 * The text that bytes hold, or null. A byte that is no part of a character reads as `\x8b`, so an
 * HTTP response with a compressed body still shows its headers.
 * @param {string} hex
 * @param {number} most Bytes after so many are left out.
 */
export function textIn(hex, most) {
  const digits = hex.slice(0, 2 * most);
  if (!HEX.test(digits)) return null;
  const bytes = Uint8Array.from(digits.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  const text = decoder.decode(bytes, { stream: digits.length < hex.length });
  if (!text.includes("\ufffd") && text.search(UNPRINTABLE) < 0) return text;
  const sample = bytes.subarray(0, SAMPLE_BYTES);
  if (sample.filter(isPlain).length < LEAST_SHARE_OF_TEXT * sample.length) return null;
  const spell = (/** @type {number} */ byte) =>
    isPlain(byte) ? String.fromCharCode(byte) : escaped(byte);
  return Array.from(bytes, spell).join("");
}

/** @param {string} text */
export function printable(text) {
  return text.replace(UNPRINTABLE, (character) => escaped(character.codePointAt(0) ?? 0));
}

/** @param {number} byte */
function isPlain(byte) {
  return (byte >= 32 && byte < 127) || byte === 9 || byte === 10 || byte === 13;
}

/** @param {number} code */
function escaped(code) {
  const digits = code.toString(16).padStart(2, "0");
  return code < 256 ? `\\x${digits}` : `\\u{${digits}}`;
}
