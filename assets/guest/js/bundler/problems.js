// Describes what keeps a hook from being bundled, by the files and lines that the author sees.

/** @import { Folder } from "./folder.js" */
/** @import { Graph } from "./graph.js" */
/** @import { Tracer } from "./tracer.js" */

import fs from "node:fs";
import { stripVTControlCharacters } from "node:util";

/**
 * An error or a warning of rolldown.
 * @typedef {{ code?: string, message: string, id?: string, exporter?: string, loc?: { line: number } }} Log
 */

const SHOWN_LIMIT = 5;

export class Problems {
  /** @type {Log[]} */
  #errors = [];

  /** @type {Log[]} */
  #unresolved = [];

  /**
   * @param {Folder} folder
   * @param {Tracer} tracer
   * @param {Graph} graph
   */
  constructor(folder, tracer, graph) {
    this.folder = folder;
    this.tracer = tracer;
    this.graph = graph;
  }

  /** @param {Log} log */
  note(log) {
    if (log.code === "UNRESOLVED_IMPORT") this.#unresolved.push(log);
  }

  /** @param {any} error */
  fail(error) {
    this.#errors.push(...(error.errors ?? [error]));
  }

  /**
   * @param {string[]} external What the bundle would still import when it is loaded.
   * @returns {string} Nothing if all is well.
   */
  describe(external) {
    // A library may do without a package that it imports with `import()`.
    const missing = this.#unresolved.filter(
      ({ id = "", exporter = "" }) => !this.folder.isLibrary(id) || external.includes(exporter),
    );
    // The bundler leaves the import of an address in place, without a warning.
    const addresses = external.filter((specifier) => !missing.some((log) => log.exporter === specifier));
    const described = [...this.#errors, ...missing].map((log) => this.#describeOne(log));
    const all = [...new Set([...described, ...addresses.map((one) => this.#describeAddress(one))])].sort();
    const more = all.length > SHOWN_LIMIT ? [`and ${all.length - SHOWN_LIMIT} more`] : [];
    return [...all.slice(0, SHOWN_LIMIT), ...more].join("\n");
  }

  /** @param {string} address */
  #describeAddress(address) {
    const message = `cannot import \`${address}\`, since a build fetches no addresses; use a package of npm`;
    const id = this.graph.importers.get(address);
    if (!id) return message;
    const line = fs.readFileSync(id, "utf8").split(address)[0].split("\n").length;
    return `${message}\n  at ${this.folder.nameOf(id)}:${line}`;
  }

  /** @param {Log} log */
  #describeOne(log) {
    const { id, loc } = log;
    const lines = [this.#summary(log)];
    if (id && this.graph.indexes.has(id)) {
      lines.push(`  at ${this.folder.nameOf(id)}${loc ? `:${this.tracer.originalLine(id, loc.line)}` : ""}`);
      if (this.folder.isLibrary(id)) lines.push(`Import chain: ${this.graph.chainTo(id).join(" → ")}.`);
    }
    return lines.join("\n");
  }

  /** @param {Log} log */
  #summary({ code, message, exporter }) {
    const [first, ...rest] = stripVTControlCharacters(message).split("\n");
    const said = first.replace(/^\[[A-Z_]+\] (Error: )?/, "");
    if (code === "PARSE_ERROR") return `SyntaxError: ${said}`;
    if (code === "MISSING_EXPORT" && said.includes(`"default" is not exported by "hook.`)) {
      return `${this.folder.nameOf(this.folder.main)} must \`export default defineHook({ … })\``;
    }
    // Only the lines that show the source are left out, since they may be those of the probed copy.
    if (code !== "UNRESOLVED_IMPORT" || !exporter) return [said, ...rest].join("\n").split(/\n *╭/)[0];
    const name = /^(?:@[^/]+\/)?[^/.#][^/]*/.exec(exporter)?.[0];
    const fix = name
      ? `check the name, and that package.json lists ${name} in "dependencies"`
      : "check the path";
    return `cannot find \`${exporter}\`; ${fix}`;
  }
}
