// Finds the places in a file's functions at which a probe counts that the code got there.

/** @import { Node, SourceText } from "./syntax.js" */

import { childrenOf } from "./syntax.js";

/**
 * Text that replaces the source from `start` to `end`, inside `depth` functions.
 * @typedef {{ start: number, end: number, text: string, depth: number }} Edit
 */

/**
 * A function's body, without its braces if it has any.
 * @typedef {{ start: number, end: number, isBlock: boolean, depth: number }} Body
 */

const FUNCTIONS = ["FunctionDeclaration", "FunctionExpression", "ArrowFunctionExpression"];
const LOOPS = ["ForStatement", "ForInStatement", "ForOfStatement", "WhileStatement", "DoWhileStatement"];

/** The statements after which the next one always runs, unless there is an exception. */
const STRAIGHT = ["ExpressionStatement", "VariableDeclaration", "ClassDeclaration", "EmptyStatement"];

/** The statements that are hoisted or erased, and so never run where they stand. */
const NOT_RUN = ["FunctionDeclaration", "TSTypeAliasDeclaration", "TSInterfaceDeclaration"];

export class Probes {
  /**
   * In the order of the source.
   * @type {Edit[]}
   */
  edits = [];

  /**
   * In the order of the source.
   * @type {Body[]}
   */
  bodies = [];

  /**
   * The first and the last line of each probe.
   * @type {[number, number][]}
   */
  lines = [];

  #depth = 0;

  /**
   * @param {Node} program
   * @param {SourceText} source
   * @param {(index: number) => string} counter Gives the expression that counts a hit of a probe.
   */
  constructor(program, source, counter) {
    this.source = source;
    this.counter = counter;
    this.#visit(program);
    this.edits.sort((a, b) => a.start - b.start);
  }

  /** @param {Node} node */
  #visit(node) {
    if (FUNCTIONS.includes(node.type) && node.body) {
      for (const parameter of node.params) this.#visit(parameter);
      this.#visitBody(node.body);
    } else if (this.#depth === 0) {
      for (const child of childrenOf(node)) this.#visit(child);
    } else if (node.type === "BlockStatement") {
      this.#visitStatements(node.body, node.start + 1);
    } else if (node.type === "SwitchCase") {
      if (node.test) this.#visit(node.test);
      this.#visitStatements(node.consequent, node.end);
    } else {
      for (const child of childrenOf(node)) this.#visitChild(node, child);
      if (node.type === "IfStatement" && !node.alternate) this.#insert(node.end, ` else ${this.#hit()};`);
      if (node.type === "CallExpression" && node.optional && node.arguments.length === 0) {
        this.#insert(node.end - 1, `...(${this.#hit()}, [])`);
      }
    }
  }

  /** @param {Node} body */
  #visitBody(body) {
    const isBlock = body.type === "BlockStatement";
    const brace = isBlock ? 1 : 0;
    this.bodies.push({ start: body.start + brace, end: body.end - brace, isBlock, depth: ++this.#depth });
    if (isBlock) this.#visit(body);
    else this.#visitBetween(`(${this.#hit([body])}, `, body, ")");
    this.#depth--;
  }

  /**
   * @param {Node[]} statements
   * @param {number} emptyAt Where the probe goes if there are none.
   */
  #visitStatements(statements, emptyAt) {
    if (statements.length === 0) this.#insert(emptyAt, ` ${this.#hit()};`);
    let runEnd = 0;
    for (const [index, statement] of statements.entries()) {
      if (index >= runEnd && !NOT_RUN.includes(statement.type)) {
        runEnd = index + 1;
        const goesOn = () => runEnd < statements.length && !NOT_RUN.includes(statements[runEnd].type);
        while (STRAIGHT.includes(statements[runEnd - 1].type) && goesOn()) runEnd++;
        this.#insert(statement.start, `${this.#hit(statements.slice(index, runEnd))}; `);
      }
      this.#visit(statement);
    }
  }

  /**
   * @param {Node} node
   * @param {Node} child
   */
  #visitChild(node, child) {
    const isArm = child === node.consequent || child === node.alternate;
    const isBranch = node.type === "IfStatement" ? isArm : LOOPS.includes(node.type) && child === node.body;
    const isLogical = ["&&", "||", "??", "&&=", "||=", "??="].includes(node.operator);
    const mayBeSkipped = (isLogical || node.type === "AssignmentPattern") && child === node.right;
    const isOptionalKey = node.optional && child === node.property;
    if (isBranch && child.type !== "BlockStatement") {
      this.#visitBetween(`{ ${this.#hit([child])}; `, child, " }");
    } else if (mayBeSkipped || (node.type === "ConditionalExpression" && isArm)) {
      this.#visitBetween(`(${this.#hit()}, `, child, ")");
    } else if (isOptionalKey && node.computed) {
      this.#visitBetween(`(${this.#hit()}, `, child, ")");
    } else if (isOptionalKey && child.type === "Identifier") {
      // A computed key is evaluated only if the chain goes on, and keeps the `this` of a call.
      this.#insert(child.start, `[(${this.#hit()}, ${JSON.stringify(child.name)})]`, child.end);
    } else if (node.optional && child === node.arguments?.[0]) {
      this.#visitBetween(`...(${this.#hit()}, []), `, child, "");
    } else {
      this.#visit(child);
    }
  }

  /**
   * @param {string} before
   * @param {Node} node
   * @param {string} after
   */
  #visitBetween(before, node, after) {
    this.#insert(node.start, before);
    this.#visit(node);
    this.#insert(node.end, after);
  }

  /**
   * Adds a probe, and returns its expression.
   * @param {Node[]} nodes What never runs unless the probe is hit.
   */
  #hit(nodes = []) {
    let [first, last] = [1, 0];
    if (nodes.length > 0) {
      const [{ start }, { end }] = [nodes[0], nodes[nodes.length - 1]];
      // What stands before them on their first line has run.
      first = this.source.lineAt(start) + (this.source.beginsLine(start) ? 0 : 1);
      last = this.source.lineAt(end - 1);
    }
    return this.counter(this.lines.push(first <= last ? [first, last] : [0, 0]) - 1);
  }

  /**
   * @param {number} start
   * @param {string} text
   */
  #insert(start, text, end = start) {
    this.edits.push({ start, end, text, depth: this.#depth });
  }
}
