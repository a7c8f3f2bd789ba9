// CommonJS, since only `require` looks in NODE_PATH, where the tools are.
const js = require("@eslint/js");

const GLOBALS = ["atob", "btoa", "console", "crypto", "performance"];
const BUNDLED_GLOBALS = ["Buffer", "TextDecoder", "TextEncoder", "URL", "URLSearchParams", "structuredClone"];
const GLUE_GLOBALS = ["DOMException", "__hookcage"];

const readonly = (names) => ({ globals: Object.fromEntries(names.map((name) => [name, "readonly"])) });

module.exports = [
  js.configs.recommended,
  {
    languageOptions: readonly(GLOBALS),
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error", "max-len": ["error", 110] },
  },
  { files: ["examples/**", "tests/guests/**"], languageOptions: readonly(BUNDLED_GLOBALS) },
  { files: ["assets/guest/js/**"], languageOptions: readonly(GLUE_GLOBALS) },
  { files: ["assets/log-page/**"], languageOptions: readonly(["document", "Option"]) },
];
