// What is at a workspace path, and what of it git could not restore. Needs the `status` grant.
//
// A path is absolute, or relative to the workspace. A link at its end is followed only if the path ends with
// `/`. A path that is outside the workspace, or leads out of it, throws `not-granted`.

import host from "hookcage:hook/status@1.1.0";

import { call } from "./host.js";

/** @typedef {"missing" | "file" | "folder" | "link"} Kind */

/**
 * The first 2,000 paths of one sort, sorted and relative to the workspace, and how many there are in all.
 * A folder ends with `/`.
 * @typedef {{ first: string[], count: number }} Paths
 */

/**
 * What is at or below a path. A committed file that was only deleted is in no list.
 * @typedef {object} Status
 * @property {Kind} kind What is at the path itself.
 * @property {string} root The absolute path of the repository's top folder, which may be above the workspace.
 * @property {boolean} isIgnored Whether something is at the path, and git ignores it as a whole.
 * @property {boolean} hasWork Whether anything is unstaged, staged or untracked.
 * @property {number} committed How many files the last commit has there, changed since or not.
 * @property {Paths} unstaged Files that differ from the index, or have a conflict.
 * @property {Paths} staged Files whose version in the index differs from the last commit.
 * @property {Paths} untracked Files that git neither tracks nor ignores.
 * @property {Paths} ignored A folder that a rule names is one entry. Asking about it lists its own entries.
 * @property {Paths} repositories Each `.git`. The other lists leave out what one below the path holds.
 */

/**
 * @param {Omit<Status, "hasWork">} report
 * @returns {Status}
 */
function own(report) {
  return { ...report, hasWork: report.unstaged.count + report.staged.count + report.untracked.count > 0 };
}

/**
 * What is at a path. It needs no repository, and starts no process.
 * @param {string} path
 * @returns {Kind}
 */
export function kindOf(path) {
  return call(host.kindOf, path);
}

/**
 * The status of a path in the nearest repository around it. Throws `not-found` if there is none.
 * @param {string} path
 */
export function of(path) {
  return own(call(host.ofPath, path));
}

/**
 * The status of all that a shell could expand a glob to, and of the path that is spelled like it.
 * @param {string} glob
 */
export function matching(glob) {
  return own(call(host.ofGlob, glob));
}
