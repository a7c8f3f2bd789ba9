// Turns a bundle's source map into the smaller table in which the loader looks up a stack's frames.

/** @import { Graph } from "./graph.js" */
/** @import { Tracer } from "./tracer.js" */

import path from "node:path";

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/**
 * Reads the numbers of one segment. Each digit has five bits, and a sixth that says that more follow.
 * @param {string} segment
 */
function numbersOf(segment) {
  const numbers = [];
  let [value, shift] = [0, 0];
  for (const character of segment) {
    const digit = DIGITS.indexOf(character);
    value |= (digit & 31) << shift;
    shift += 5;
    if (digit < 32) {
      numbers.push(value & 1 ? -(value >>> 1) : value >>> 1);
      [value, shift] = [0, 0];
    }
  }
  return numbers;
}

/**
 * @param {{ map: { sources: string[], mappings: string } }} chunk
 * @param {Graph} graph
 * @param {Tracer} tracer
 * @returns {string[]} As `Bundle.lines` has them.
 */
export function lineTable({ map }, graph, tracer) {
  // The sources are relative to the folder that the bundle would be written to.
  const ids = map.sources.map((source) => path.resolve(graph.folder.path, "dist", source));
  let [source, line] = [0, 0];
  return map.mappings.split(";").map((segments) => {
    const runs = [];
    let [column, last] = [0, ""];
    for (const segment of segments ? segments.split(",") : []) {
      const [columnStep, sourceStep = 0, lineStep = 0] = numbersOf(segment);
      column += columnStep;
      source += sourceStep;
      line += lineStep;
      const file = graph.indexes.get(ids[source]);
      const origin = file === undefined ? "-1" : `${file} ${tracer.originalLine(ids[source], line + 1)}`;
      if (origin !== last) runs.push(`${column} ${origin}`);
      last = origin;
    }
    return runs.length === 1 && last === "-1" ? "" : runs.join(",");
  });
}
