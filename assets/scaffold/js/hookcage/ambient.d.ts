// What exists only inside the component.

declare module "hookcage:hook/*";
declare module "wasi:*";

declare function atob(base64: string): string;
declare function btoa(bytes: string): string;

/** Writes to the hook's log. */
declare var console: Record<"debug" | "log" | "info" | "warn" | "error", (...parts: unknown[]) => void>;

/** Random bytes from the host. They are the same on every run of `hookcage test` and `fuzz`. */
declare var crypto: { getRandomValues<T extends ArrayBufferView>(array: T): T; randomUUID(): string };

/** The milliseconds since this call began, and the time at which it did. */
declare var performance: { now(): number; readonly timeOrigin: number };

// A build adds each of the following if the hook refers to it.

declare function queueMicrotask(task: () => void): void;
declare function structuredClone<T>(value: T, options?: { transfer?: ArrayBuffer[] }): T;

declare class TextEncoder {
  readonly encoding: string;
  encode(text?: string): Uint8Array<ArrayBuffer>;
  encodeInto(text: string, target: Uint8Array): { read: number; written: number };
}

/** Reads `utf-8`, `utf-16le`, `utf-16be` and `windows-1252`, which is also `latin1`. */
declare class TextDecoder {
  constructor(encoding?: string, options?: { fatal?: boolean; ignoreBOM?: boolean });
  readonly encoding: string;
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  decode(bytes?: ArrayBufferLike | ArrayBufferView, options?: { stream?: boolean }): string;
}

declare class URL {
  constructor(url: string | URL, base?: string | URL);
  static canParse(url: string | URL, base?: string | URL): boolean;
  static parse(url: string | URL, base?: string | URL): URL | null;
  href: string;
  protocol: string;
  username: string;
  password: string;
  host: string;
  hostname: string;
  port: string;
  pathname: string;
  search: string;
  hash: string;
  readonly origin: string;
  readonly searchParams: URLSearchParams;
  toJSON(): string;
}

declare class URLSearchParams {
  constructor(pairs?: string | Record<string, string> | Iterable<readonly [string, string]>);
  readonly size: number;
  get(name: string): string | null;
  getAll(name: string): string[];
  has(name: string, value?: string): boolean;
  set(name: string, value: string): void;
  append(name: string, value: string): void;
  delete(name: string, value?: string): void;
  sort(): void;
  forEach(visit: (value: string, name: string) => void): void;
  keys(): IterableIterator<string>;
  values(): IterableIterator<string>;
  entries(): IterableIterator<[string, string]>;
  [Symbol.iterator](): IterableIterator<[string, string]>;
}
