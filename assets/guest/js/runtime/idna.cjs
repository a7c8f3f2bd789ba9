// Takes the place of tr46 for whatwg-url. Only an international domain needs that package's large tables, so
// they stay unloaded until one comes.

/**
 * @param {string} domain
 * @param {object} options
 * @returns {string | null}
 */
exports.toASCII = (domain, options) =>
  /[\x80-\uffff]|xn--/i.test(domain) ? require("tr46").toASCII(domain, options) : domain.toLowerCase();
