// CommonJS, since only `require` looks in NODE_PATH, where the tools are.
const js = require("@eslint/js");

module.exports = [
  js.configs.recommended,
  {
    languageOptions: { globals: { atob: "readonly", btoa: "readonly", console: "readonly" } },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error", "max-len": ["error", 110] },
  },
];
