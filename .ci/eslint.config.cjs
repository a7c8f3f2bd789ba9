// CommonJS, since only `require` looks in NODE_PATH, where the tools are.
const js = require("@eslint/js");

const GLOBALS = ["atob", "btoa", "console", "crypto", "performance"];

module.exports = [
  js.configs.recommended,
  {
    languageOptions: { globals: Object.fromEntries(GLOBALS.map((name) => [name, "readonly"])) },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error", "max-len": ["error", 110] },
  },
];
