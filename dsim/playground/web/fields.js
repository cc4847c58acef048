// The playground's form controls. Updates come many times a second, and must not disturb them.

import { el, fill } from "../../viewer/web/display/dom.js";

/** @import { Child } from "../../viewer/web/display/dom.js" */

/**
 * @param {string} name
 * @param {HTMLElement} control
 * @param {Child} [unit]
 */
export function labelled(name, control, unit) {
  control.ariaLabel ??= name;
  return el("label", { class: "play-field" }, el("span", { class: "muted" }, name), control, unit);
}

/**
 * @param {HTMLSelectElement} select
 * @param {string[][]} options Each is a value and its text.
 */
export function withOptions(select, options) {
  return fill(select, ...options.map(([value, text]) => el("option", { value }, text)));
}

/**
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Gives a function that calls `show` only with a value that differs from the last.
 * @template Value
 * @param {(value: Value) => void} show
 */
export function onChange(show) {
  let shown = "";
  return (/** @type {Value} */ value) => {
    const text = JSON.stringify(value);
    if (text !== shown) show(value);
    shown = text;
  };
}

/**
 * @param {HTMLFormElement} form
 * @param {() => void} action
 */
export function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
  return form;
}

/** @param {number} microseconds */
export function millisecondsText(microseconds) {
  const digits = microseconds < 10_000 ? 1 : 0;
  return `${(microseconds / 1000).toLocaleString("en-US", { maximumFractionDigits: digits })} ms`;
}
