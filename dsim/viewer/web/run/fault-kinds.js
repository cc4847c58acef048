// A page gets these lists from the types of the faults. See document.py.
/** @type {string[]} */
export const NETWORK_FAULTS = [];
/** @type {string[]} */
export const HOST_FAULTS = [];
