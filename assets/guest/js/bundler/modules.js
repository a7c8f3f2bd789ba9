// Resolves the imports that are not plain files: the host's interfaces, Node's modules and native code.

/** @import { Folder } from "./folder.js" */

import fs from "node:fs";
import { isBuiltin } from "node:module";
import path from "node:path";

import { isBelow } from "./folder.js";
import { RUNTIME } from "./globals.js";
import { STD, resolveFromJco } from "./jco.js";
import { isWorking, sourceOf } from "./node.js";

export const ENTRY = "\0entry";

/** How the runtime's files name the folder's copy of the SDK. */
const SDK = "hookcage-sdk/";

/** The packages whose one job is to find and load another package's addon. */
const ADDON_LOADER = /^(bindings|node-gyp-build(-optional-packages)?|(@mapbox\/)?node-pre-gyp)$/;

/** `util` and `assert` only ask whether a value is a URL, which is no reason to bundle that large class. */
const URL_IF_BUNDLED = `Object.defineProperty(exports, "URL", {
  get: () => Reflect.get(globalThis, "URL") ?? class {},
});`;

/** @param {...unknown} values */
const parameters = (...values) => JSON.stringify(values).slice(1, -1);

/**
 * @param {Folder} folder
 * @param {Set<string>} imports Gets the specifiers of the host's interfaces.
 */
export function resolver(folder, imports) {
  const [log, exports] = ["log.js", "exports.js"].map((name) => path.join(folder.sdk, name));
  const entry = `import ${parameters(log)}; import ${parameters(`${RUNTIME}/globals.js`)};
    import { lifecycle, policy } from ${parameters(exports)}; __hookcage.onLoad({ lifecycle, policy });`;
  const whatwgUrl = path.dirname(resolveFromJco("whatwg-url/lib/URL.js"));
  const std = path.dirname(resolveFromJco(`${STD}/path`));
  /** The source of each module that is no file. */
  const made = new Map([[ENTRY, entry]]);

  /** @type {(name: string, source: string, moduleSideEffects?: boolean) => object} */
  const make = (name, source, moduleSideEffects = false) => {
    const id = `\0${encodeURIComponent(name)}.cjs`;
    made.set(id, source);
    return { id, moduleSideEffects };
  };

  /**
   * @this {any}
   * @param {string} specifier
   * @param {string | undefined} importer
   * @param {{ kind: string }} options
   */
  async function resolveId(specifier, importer, options) {
    if (!importer) return specifier;
    if (importer === exports && specifier === "../hook.js") return folder.main;
    if (/^(hookcage|wasi):/.test(specifier)) {
      imports.add(specifier);
      return make(specifier, `module.exports = __hookcage.imports[${parameters(specifier)}];`);
    }
    if (specifier === "tr46" && path.dirname(importer) === whatwgUrl) return `${RUNTIME}/idna.cjs`;
    if (specifier === `${RUNTIME}/url.js` && isBelow(std, importer)) return make("URL", URL_IF_BUNDLED);
    if (isBelow(RUNTIME, specifier)) return { id: specifier, moduleSideEffects: importer === ENTRY };
    const isGlue = importer.startsWith("\0") || isBelow(RUNTIME, importer);
    const user = folder.nameOf(importer);
    if (specifier.startsWith("node:") || isBuiltin(specifier)) {
      const name = specifier.replace(/^node:/, "");
      // Each importer gets a stand-in of its own, since it may hand the functions on as its own.
      return make(isWorking(name) ? name : `${user} ${name}`, sourceOf(name, user));
    }
    if (isGlue && !path.isAbsolute(specifier)) {
      const isSdk = specifier.startsWith(SDK);
      return isSdk ? path.join(folder.sdk, specifier.slice(SDK.length)) : resolveFromJco(specifier);
    }
    if (ADDON_LOADER.test(specifier)) {
      const refusal = `() => __hookcage.refuse(${parameters("its addon", "native", user)})`;
      const source = `const load = ${refusal}; module.exports = Object.assign(load, { find: load });`;
      return make(`${user} ${specifier}`, source);
    }
    const isLibrarysRequire = options.kind === "require-call" && folder.isLibrary(importer);
    if (!isLibrarysRequire && !/\.(node|wasm)$/.test(specifier)) return null;
    const found = await this.resolve(specifier, importer, { kind: options.kind, skipSelf: true });
    const [, ending] = /\.(node|wasm)$/.exec(found?.id ?? specifier) ?? [];
    if (found && !ending) return found;
    // What a library requires may be optional, so that fails only when it runs.
    const lack = { node: "native", wasm: "wasm" }[ending] ?? "module";
    const refusal = `__hookcage.refuse(${parameters(`\`${specifier}\``, lack, user)})`;
    return make(`${user} ${specifier}`, `module.exports = ${refusal};`, true);
  }

  /** @param {string} id */
  function load(id) {
    if (made.has(id)) return made.get(id);
    // This is the table of tr46, which takes far less room as text than as code.
    const text = fs.readFileSync(id, "utf8");
    return { code: `module.exports = JSON.parse(${parameters(text)});`, moduleType: "js" };
  }

  const filter = { id: [/^\0/, /\/tr46\/.*\.json$/] };
  return { name: "hookcage-modules", resolveId, load: { filter, handler: load } };
}
