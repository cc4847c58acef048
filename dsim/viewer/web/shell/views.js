// The registry of tabs. A module adds its own by calling `registerView` as it loads.

/** @import { ViewKind } from "../types.js" */

/** @type {ViewKind[]} */
const kinds = [];

/** @param {ViewKind} kind */
export function registerView(kind) {
  kinds.push(kind);
  kinds.sort((a, b) => a.order - b.order);
}

/** @returns {readonly ViewKind[]} */
export function viewKinds() {
  return kinds;
}
