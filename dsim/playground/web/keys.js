// Gives the page its keys, wherever the focus is, unless a control needs the key itself.

/**
 * @param {HTMLFieldSetElement} page
 * @param {(event: KeyboardEvent) => boolean} onKey Whether it used the key.
 */
export function listenForKeys(page, onKey) {
  // What was chosen with the pointer has no more use for the focus, and Space would repeat it.
  let byPointer = false;
  const release = (/** @type {Event} */ { target }, /** @type {string} */ selector) => {
    const control = target instanceof Element && target.closest(selector);
    if (byPointer && control instanceof HTMLElement) control.blur();
  };
  page.addEventListener("pointerdown", () => {
    byPointer = true;
  });
  page.addEventListener("click", (event) => release(event, "button, summary, [type=checkbox]"));
  page.addEventListener("change", (event) => release(event, "select, [type=range]"));
  addEventListener("keydown", (event) => {
    const { target, key, ctrlKey, metaKey, altKey } = event;
    byPointer = false;
    if (page.disabled || ctrlKey || metaKey || altKey || !(target instanceof HTMLElement)) return;
    if (key === "Escape") target.blur();
    if ((key === "Escape" || !needs(target, key)) && onKey(event)) event.preventDefault();
  });
}

/**
 * @param {HTMLElement} control
 * @param {string} key
 */
function needs(control, key) {
  if (control.matches("button, summary, [type=checkbox]")) return key === " ";
  if (control.matches(".transport [type=range]")) return false;
  if (control.matches("select, [type=number], [type=range]")) return key !== " ";
  return control.matches("input, textarea");
}
