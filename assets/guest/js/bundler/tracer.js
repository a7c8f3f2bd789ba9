// Gives each function of the author's files a second body, with probes, which runs only under the fuzzer. A
// real call pays one check for each function that it enters.

/** @import { Bundle } from "../types.d.ts" */
/** @import { Folder } from "./folder.js" */
/** @import { Body } from "./probes.js" */
/** @import { Node } from "./syntax.js" */

import fs from "node:fs";

import { Probes } from "./probes.js";
import { SourceText, expressionsIn } from "./syntax.js";
import { collectWords } from "./words.js";

/** The variable that holds the counters, and is undefined until tracing starts. */
export const HITS = "__hookcage_hits";

/** Files load in any order, so the probes get their numbers at the end. This stands for one until then. */
const PLACEHOLDER = /\b__hookcage_probe_(\d+)_(\d+)\b/g;

/** @typedef {{ id: string, program: Node, probeLines: [number, number][] }} TracedFile */

export class Tracer {
  /** @type {Bundle["expressions"]} */
  expressions = [];

  /** @type {TracedFile[]} */
  #files = [];

  /** @type {Map<string, number[]>} */
  #origins = new Map();

  /**
   * @param {Folder} folder
   * @param {(name: string, text: string, options: object) => { program: Node, errors: unknown[] }} parse
   */
  constructor(folder, parse) {
    this.folder = folder;
    this.parse = parse;
  }

  plugin() {
    /** @param {string} id */
    const handler = (id) => (this.folder.isAuthors(id) ? this.#load(id) : null);
    return { name: "hookcage-tracer", load: { filter: { id: /\.[cm]?[jt]s$/ }, handler } };
  }

  /** @param {string} id */
  #load(id) {
    const source = new SourceText(fs.readFileSync(id, "utf8").replace(/^\ufeff/, ""));
    const parse = (/** @type {string} */ text) => this.parse(id, text, { showSemanticErrors: true });
    const { program, errors } = parse(source.text);
    // The bundler reports the errors of the file as it is.
    if (errors.length > 0) return source.text;
    for (const { regex, start } of expressionsIn(program)) {
      this.expressions.push({ ...regex, place: `${this.folder.nameOf(id)}:${source.lineAt(start)}` });
    }
    const file = this.#files.length;
    const probes = new Probes(program, source, (index) => `${HITS}[__hookcage_probe_${file}_${index}]++`);
    const { text, origins } = new TwoBodies(source, probes);
    // A block cannot hold all that a body can, such as a `var` and a function of the same name.
    const isValid = parse(text).errors.length === 0;
    this.#files.push({ id, program, probeLines: isValid ? probes.lines : [] });
    if (isValid) this.#origins.set(id, origins);
    return isValid ? text : source.text;
  }

  /**
   * The line of the author's file that became this line of what the bundler read.
   * @param {string} id
   * @param {number} line
   */
  originalLine(id, line) {
    return this.#origins.get(id)?.[line - 1] ?? line;
  }

  /**
   * Numbers the probes of the bundled code, and describes them as the section `hookcage:probes` does.
   * @param {string} code
   */
  finish(code) {
    const rank = (/** @type {TracedFile} */ { id }) => (id === this.folder.main ? "" : id);
    const sorted = this.#files.toSorted((a, b) => (rank(a) < rank(b) ? -1 : 1));
    const found = { words: new Set(), patterns: new Set() };
    /** @type {number[][]} */
    const probes = [];
    const firstProbes = new Map();
    for (const [index, file] of sorted.entries()) {
      firstProbes.set(file, probes.length);
      for (const lines of file.probeLines) probes.push([index, ...lines]);
      collectWords(file.program, found);
    }
    const files = sorted.map(({ id }) => this.folder.nameOf(id));
    return {
      // The padding keeps the source map's columns right.
      code: code.replace(PLACEHOLDER, (placeholder, file, index) =>
        String(firstProbes.get(this.#files[file]) + Number(index)).padEnd(placeholder.length),
      ),
      section: { format: 1, files, probes, words: [...found.words], patterns: [...found.patterns] },
    };
  }
}

/** A file's text with both bodies of each function. */
class TwoBodies {
  text = "";

  /** The original line of each line of `text`. */
  origins = [1];

  #nextBody = 0;

  /**
   * @param {SourceText} source
   * @param {Probes} probes
   */
  constructor(source, probes) {
    this.source = source;
    this.probes = probes;
    this.#writePlain(0, source.text.length);
  }

  /**
   * The functions in here get both bodies too, since those that are made while loading outlive the build.
   * @param {number} start
   * @param {number} end
   */
  #writePlain(start, end) {
    const { bodies } = this.probes;
    let position = start;
    while (this.#nextBody < bodies.length && bodies[this.#nextBody].start < end) {
      const body = bodies[this.#nextBody++];
      this.#copy(position, body.start);
      this.text += body.isBlock ? ` if (${HITS}) { ` : `${HITS} ? `;
      this.#writeProbed(body);
      this.text += body.isBlock ? "\n} else { " : "\n: ";
      this.origins.push(this.source.lineAt(body.start));
      this.#writePlain(body.start, body.end);
      if (body.isBlock) this.text += "} ";
      position = body.end;
    }
    this.#copy(position, end);
  }

  /** @param {Body} body */
  #writeProbed({ start, end, depth }) {
    let position = start;
    for (const edit of this.probes.edits) {
      if (edit.start > end) break;
      if (edit.start < start || edit.depth < depth) continue;
      this.#copy(position, edit.start);
      this.text += edit.text;
      position = edit.end;
    }
    this.#copy(position, end);
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  #copy(start, end) {
    this.text += this.source.text.slice(start, end);
    const last = this.source.lineAt(end);
    for (let line = this.source.lineAt(start) + 1; line <= last; line++) this.origins.push(line);
  }
}
