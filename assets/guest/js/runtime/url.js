// `URL` and `URLSearchParams`.

import whatwg from "whatwg-url";

export const { URL, URLSearchParams } = whatwg;

Object.assign(globalThis, { URL, URLSearchParams });
