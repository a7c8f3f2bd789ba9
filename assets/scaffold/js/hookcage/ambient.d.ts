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
