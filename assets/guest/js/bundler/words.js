// Collects the words and patterns of the author's source, from which the fuzzer makes inputs.

/** @import { Node } from "./syntax.js" */

import { childrenOf } from "./syntax.js";

/** @typedef {{ words: Set<string>, patterns: Set<string> }} Vocabulary */

/**
 * @param {Node} node
 * @param {Vocabulary} found
 * @param {Node} [parent]
 */
export function collectWords(node, found, parent) {
  const isRequire = node.type === "CallExpression" && node.callee.name === "require";
  if (isRequire || node.directive || node === parent?.source || node.type === "ImportDeclaration") return;
  const isPattern = parent?.callee?.name === "RegExp" && node === parent.arguments[0];
  if (node.regex) found.patterns.add(node.regex.pattern);
  if (isPattern && typeof node.value === "string") found.patterns.add(node.value.toWellFormed());
  const word = wordOf(node, parent);
  if (word) found.words.add(word.toWellFormed());
  for (const child of childrenOf(node)) {
    if (child === nameReadBy(node, parent)) found.words.add(child.name);
    collectWords(child, found, node);
  }
}

/**
 * @param {Node} node
 * @param {Node} [parent]
 * @returns {string | undefined}
 */
function wordOf(node, parent) {
  if (node.type === "TemplateElement") return node.value.cooked ?? node.value.raw;
  if (node.type !== "Literal" || !["string", "number", "bigint"].includes(typeof node.value))
    return undefined;
  const isNegative = parent?.type === "UnaryExpression" && parent.operator === "-";
  return `${isNegative ? "-" : ""}${node.value}`;
}

/**
 * The name of the property that a node reads or destructures.
 * @param {Node} node
 * @param {Node} [parent]
 * @returns {Node | undefined}
 */
function nameReadBy(node, parent) {
  const isWritten =
    parent?.type === "AssignmentExpression" && parent.operator === "=" && parent.left === node;
  const isRead = node.type === "MemberExpression" && parent?.callee !== node && !isWritten;
  const name = isRead ? node.property : parent?.type === "ObjectPattern" ? node.key : undefined;
  return !node.computed && name?.type === "Identifier" ? name : undefined;
}
