// What exists only inside the component.

declare module "hookcage:hook/*";
declare module "wasi:*";

declare function atob(base64: string): string;
declare function btoa(bytes: string): string;

/** Writes to the hook's log. */
declare var console: Record<"debug" | "log" | "info" | "warn" | "error", (...parts: unknown[]) => void>;
