// Gives a page its keys, wherever the focus is, unless the control that has it needs the key.

const TEXT_FIELDS = "textarea, input:not([type=range], [type=checkbox], [type=radio])";

/**
 * @param {(event: KeyboardEvent) => boolean} onKey Says whether it used the key.
 * @param {AbortSignal} [signal]
 */
export function listenForShortcuts(onKey, signal) {
  // A control that was clicked keeps the focus by accident. One that Tab reached is meant.
  let wasClicked = false;
  const onPointer = () => {
    wasClicked = true;
  };
  const onKeyDown = (/** @type {KeyboardEvent} */ event) => {
    const { key, target } = event;
    if (key === "Tab") wasClicked = false;
    if (event.ctrlKey || event.metaKey || event.altKey || !(target instanceof Element)) return;
    const release = () => target instanceof HTMLElement && target.blur();
    if (target.matches(TEXT_FIELDS)) {
      if (key === "Escape") release();
      return;
    }
    if (key === "Escape" && closeMenus(null)) return;
    const presses = key === "Enter" || (key === " " && !wasClicked);
    if (presses && target.matches("button, summary, select, [tabindex], input:not([type=range])"))
      return;
    if (!onKey(event)) return;
    event.preventDefault();
    // Firefox would still press the control when Space comes up.
    if (wasClicked) release();
  };
  addEventListener("pointerdown", onPointer, { signal });
  addEventListener("keydown", onKeyDown, { signal });
}

/**
 * Says whether any was open.
 * @param {EventTarget | null} spared The menu that holds this stays open.
 */
export function closeMenus(spared) {
  const menus = [...document.querySelectorAll("details.menu[open]")].filter(
    (menu) => !(spared instanceof Node && menu.contains(spared)),
  );
  for (const menu of menus) menu.removeAttribute("open");
  return menus.length > 0;
}
