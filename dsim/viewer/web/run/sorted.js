/**
 * How many items come first and satisfy `isBefore`, by bisection.
 * @template Item
 * @param {ArrayLike<Item>} items
 * @param {(item: Item) => boolean} isBefore
 */
export function countBefore(items, isBefore) {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}
