// `hookcage build` writes generated.js for each base.

import type { Bundle, Engine } from "../types.d.ts";

export const imports: Engine["imports"];
export const earlyBundle: Bundle | null;
