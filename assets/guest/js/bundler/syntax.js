// Walks a syntax tree, and finds the lines of its nodes.

/** @typedef {{ type: string, start: number, end: number, [key: string]: any }} Node */

const LINE_BREAK = /\r\n|[\n\r\u2028\u2029]/g;

/**
 * @param {Node} node
 * @returns {Node[]} In the order of the source.
 */
export function childrenOf(node) {
  const values = Object.values(node).flat();
  return values.filter((value) => typeof value?.type === "string").sort((a, b) => a.start - b.start);
}

/**
 * @param {Node} node
 * @returns {Node[]} The regular expression literals below it.
 */
export function expressionsIn(node) {
  return node.regex ? [node] : childrenOf(node).flatMap(expressionsIn);
}

export class SourceText {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
    this.lineStarts = [0, ...Array.from(text.matchAll(LINE_BREAK), (found) => found.index + found[0].length)];
  }

  /**
   * @param {number} offset
   * @returns {number} The first line is 1.
   */
  lineAt(offset) {
    let [low, high] = [0, this.lineStarts.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.lineStarts[middle] <= offset) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** @param {number} offset */
  beginsLine(offset) {
    return this.text.slice(this.lineStarts[this.lineAt(offset) - 1], offset).trim() === "";
  }
}
