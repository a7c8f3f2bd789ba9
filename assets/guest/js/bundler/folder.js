// Tells the author's files from the SDK's and the libraries', and names them.

import fs from "node:fs";
import path from "node:path";

const PACKAGES = "node_modules/";

export class Folder {
  /**
   * @param {string} dir
   * @param {string} mainName
   */
  constructor(dir, mainName) {
    /** @type {string} */
    this.path = fs.realpathSync(dir);
    /** @type {string} */
    this.main = fs.realpathSync(path.join(dir, mainName));
    /** @type {string} */
    this.sdk = fs.realpathSync(path.join(dir, "hookcage"));
  }

  /**
   * The name that messages and stack traces give to a file.
   * @param {string} id
   * @returns {string}
   */
  nameOf(id) {
    if (isBelow(this.sdk, id)) return path.join("hookcage", path.relative(this.sdk, id));
    const name = path.relative(this.path, id);
    return name.slice(Math.max(name.lastIndexOf(PACKAGES), 0));
  }

  /** @param {string} id */
  holds(id) {
    return isBelow(this.path, id);
  }

  /** @param {string} id */
  isLibrary(id) {
    return this.nameOf(id).startsWith(PACKAGES);
  }

  /** @param {string} id */
  isAuthors(id) {
    return this.holds(id) && !isBelow(this.sdk, id) && !this.isLibrary(id);
  }

  /**
   * The folder of the package that a library's file is in.
   * @param {string} id
   */
  packageOf(id) {
    return this.isLibrary(id) ? /^.*\/node_modules\/(?:@[^/]+\/)?[^/]+/.exec(id)?.[0] : undefined;
  }
}

/**
 * @param {string} dir
 * @param {string} file
 */
export function isBelow(dir, file) {
  return file.startsWith(dir + path.sep);
}
