// What the bundler, the loader and the code inside a bundle agree on.

/** A file that went into a bundle. */
export interface SourceFile {
  /** The path from the hook's folder. For a library it starts at the last `node_modules`. */
  name: string;
  /** The index of the file that imports it, on a shortest chain from the hook's main file. */
  importer?: number;
  /** Whether its package has a native addon. */
  isNative?: boolean;
}

export interface Bundle {
  /** An expression for a function that takes the `Engine`. */
  code: string;
  files: SourceFile[];
  /** For each line of `code`, runs of `column file line` with commas between them. The file -1 is glue. */
  lines: string[];
  /** The author's regular expressions, since the engine does not say where a wrong one is. */
  expressions: { pattern: string; flags: string; place: string }[];
}

/** What the SDK's exports.js exports. */
export interface Exports {
  lifecycle: Record<"stop" | "postCompact", (json: string) => unknown>;
  policy: Record<"decide", (json: string) => unknown>;
}

/** A module's members: `null` for a function, the value of a constant, or more members. */
export interface Shape {
  [name: string]: null | number | boolean | Shape;
}

export type Lack = "node" | "native" | "wasm" | "module" | "timer" | "global";

/** What the loader gives to a bundle, in which it is `__hookcage`. */
export interface Engine {
  /** The host's interfaces, by their specifiers. */
  imports: Record<string, object>;
  /** What runs when the hook has loaded or answered. */
  tasks: (() => void)[];
  /** Throws the error for something that a hook cannot have. `user` is a file, by default the caller's. */
  refuse(what: string, lack: Lack, user?: string): never;
  /** Makes an object of this shape, whose functions refuse. */
  standIn(name: string, shape: Shape | null, lack: Lack, user?: string): any;
  onTrace(start: () => Uint8ClampedArray): void;
  onLoad(exports: Exports): void;
  /** Whether the caller is a library's top-level code. */
  isLibraryLoading(): boolean;
  /** A field of the event that is being handled. `asker` is named if there is none yet. */
  eventField(name: string, asker: string): string;
}
