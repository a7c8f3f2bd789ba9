// Records which files went into the bundle, and through which imports.

/** @import { SourceFile } from "../types.d.ts" */
/** @import { Folder } from "./folder.js" */

import fs from "node:fs";
import path from "node:path";

import { isBelow } from "./folder.js";
import { RUNTIME } from "./globals.js";

export class Graph {
  /**
   * The path of each of `files`. Glue, and what only glue imports, is not among them.
   * @type {string[]}
   */
  ids = [];

  /** @type {SourceFile[]} */
  files = [];

  /** @type {Map<string, number>} */
  indexes = new Map();

  /**
   * The path of a file that imports each specifier which is no file.
   * @type {Map<string, string>}
   */
  importers = new Map();

  /** @type {Map<string, boolean>} */
  #nativePackages = new Map();

  /** @param {Folder} folder */
  constructor(folder) {
    this.folder = folder;
  }

  plugin() {
    const record = this.#record.bind(this);
    return {
      name: "hookcage-graph",
      /** @this {any} */
      buildEnd() {
        record((id) => {
          const module = this.getModuleInfo(id);
          return module ? [...module.importedIds, ...module.dynamicallyImportedIds] : [];
        });
      },
    };
  }

  /** @param {(id: string) => string[]} importsOf */
  #record(importsOf) {
    let next = 0;
    for (const root of [this.folder.main, path.join(this.folder.sdk, "exports.js")]) {
      this.#add(root);
      for (; next < this.ids.length; next++) {
        for (const id of importsOf(this.ids[next])) this.#add(id, next);
      }
    }
  }

  /**
   * @param {string} id
   * @param {number} [importer]
   */
  #add(id, importer) {
    if (importer !== undefined && !path.isAbsolute(id)) this.importers.set(id, this.ids[importer]);
    if (this.indexes.has(id) || !path.isAbsolute(id) || isBelow(RUNTIME, id)) return;
    this.indexes.set(id, this.ids.length);
    this.ids.push(id);
    this.files.push({ name: this.folder.nameOf(id), importer, isNative: this.#isNative(id) || undefined });
  }

  /** @param {string} id */
  #isNative(id) {
    const root = this.folder.packageOf(id);
    if (root && !this.#nativePackages.has(root)) this.#nativePackages.set(root, hasAddon(root));
    return root ? this.#nativePackages.get(root) : false;
  }

  /**
   * The names of the files from the hook's main file to this one.
   * @param {string} id
   */
  chainTo(id) {
    const chain = [];
    for (let file = this.files[this.indexes.get(id) ?? -1]; file; file = this.files[file.importer ?? -1]) {
      chain.unshift(file.name);
    }
    return chain;
  }
}

/** @param {string} root A package's folder. */
function hasAddon(root) {
  if (["binding.gyp", "prebuilds"].some((name) => fs.existsSync(path.join(root, name)))) return true;
  try {
    const { gypfile, napi, binary, optionalDependencies } = JSON.parse(
      fs.readFileSync(path.join(root, "package.json"), "utf8"),
    );
    const hasPlatforms = Object.keys(optionalDependencies ?? {}).some((name) => /linux-(x64|64)/.test(name));
    return Boolean(gypfile || napi || binary || hasPlatforms);
  } catch {
    return false;
  }
}
