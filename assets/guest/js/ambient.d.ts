// What exists only under Node.js, among jco's packages, or inside a bundle.

declare module "node:*";
declare module "@bytecodealliance/*";
declare module "buffer/*";
declare module "tr46";
declare module "whatwg-url";

interface ImportMeta {
  url: string;
}

declare const __hookcage: import("./types.d.ts").Engine;

declare class DOMException extends Error {
  constructor(message: string, name: string);
}
