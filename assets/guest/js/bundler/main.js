// Bundles the hook in the working folder, and prints the result as JSON. `hookcage build` has Node.js import
// this before jco's own program, which never starts. That finds jco's packages behind any kind of launcher.

/** @import { Bundle } from "../types.d.ts" */

import fs from "node:fs";
import process from "node:process";

import { Folder } from "./folder.js";
import { GLOBALS } from "./globals.js";
import { Graph } from "./graph.js";
import { importFromJco } from "./jco.js";
import { lineTable } from "./lines.js";
import { ENTRY, resolver } from "./modules.js";
import { Problems } from "./problems.js";
import { HITS, Tracer } from "./tracer.js";

/**
 * @param {Folder} folder
 * @param {string} condition Chooses among the builds that a package exports.
 */
async function bundle(folder, condition) {
  const { rolldown } = await importFromJco("rolldown");
  const { parseSync } = await importFromJco("rolldown/utils");
  const tracer = new Tracer(folder, parseSync);
  const graph = new Graph(folder);
  const problems = new Problems(folder, tracer, graph);
  /** @type {Set<string>} */
  const imports = new Set();
  let chunk;
  try {
    const build = await rolldown({
      input: ENTRY,
      cwd: folder.path,
      platform: "neutral",
      tsconfig: folder.main.endsWith(".ts") && fs.existsSync("tsconfig.json") && "tsconfig.json",
      resolve: { conditionNames: [condition], mainFields: ["main", "module"] },
      transform: GLOBALS,
      plugins: [resolver(folder, imports), tracer.plugin(), graph.plugin()],
      // These comments would put the builder's paths into the hook.
      experimental: { attachDebugInfo: "none" },
      /** @type {(level: string, log: any) => void} */
      onLog: (_, log) => problems.note(log),
    });
    const comments = { legal: true, annotation: false, jsdoc: false };
    const form = { format: "esm", codeSplitting: false, minify: false, keepNames: true, comments };
    [chunk] = (await build.generate({ ...form, sourcemap: "hidden", sourcemapExcludeSources: true })).output;
  } catch (error) {
    problems.fail(error);
  }
  const problem = problems.describe(chunk?.imports ?? []);
  if (problem) return { problem };

  const { code, section } = tracer.finish(chunk.code);
  const start = `__hookcage.onTrace(() => ${HITS} = new Uint8ClampedArray(${section.probes.length}));`;
  const require = "const require = (id) => __hookcage.refuse(`\\`${id}\\``, 'module');";
  const body = `function (__hookcage, ${HITS}) { "use strict"; ${start} ${require} {\n${code}\n} }`;
  const awaits = /\bawait\b/.test(code) && parseSync("bundle.mjs", `(${body})`).errors.length > 0;
  /** @type {Bundle} */
  const bundle = {
    code: awaits ? `(async ${body})` : `(${body})`,
    files: graph.files,
    lines: ["", ...lineTable(chunk, graph, tracer)],
    expressions: tracer.expressions,
  };
  const outside = graph.ids.filter((id) => !folder.holds(id));
  return { bundled: { bundle, awaits, imports: [...imports].sort(), probes: section, outside } };
}

const folder = new Folder(process.cwd(), process.env.HOOKCAGE_MAIN_FILE);
// A package's build for browsers may need a page, and that for Node.js its modules. But some packages have
// only the latter.
let report = await bundle(folder, "worker");
if (report.problem) report = await bundle(folder, "node");
await new Promise((written) => process.stdout.write(JSON.stringify(report), written));
process.exit(0);
