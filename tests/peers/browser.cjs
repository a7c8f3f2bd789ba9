// Opens a page of `hookcage log --html` in Chromium, uses it as a person would, and prints what it showed.
//
// Usage: browser.cjs FILE STEPS. Each step is a list: the name of one of `ACTIONS`, and its arguments.

const fs = require("node:fs");
const path = require("node:path");
const process = require("node:process");
const { pathToFileURL } = require("node:url");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

const ACTIONS = {
  fill: (page, label, text) => page.getByLabel(label).fill(text),
  select: (page, name, value) => page.getByRole("combobox", { name }).selectOption(value),
  check: (page, name) => page.getByRole("radio", { name }).check(),
  press: (page, within, name) => page.locator(within).getByRole("button", { name }).press("Enter"),
  // Returns the faults of accessibility and layout in one colour scheme and width.
  async inspect(page, colorScheme, width) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 900 });
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate("axe.run()");
    const faults = violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
    const fullWidth = await page.evaluate("document.documentElement.scrollWidth");
    return { faults: fullWidth > width ? [...faults, `the page is ${fullWidth} pixels wide`] : faults };
  },
};

function read(body) {
  const texts = (selector, parent = body) =>
    [...parent.querySelectorAll(selector)].map((element) => element.innerText.trim());
  return {
    about: texts("#about")[0],
    totals: texts("#totals dd").map((text) => Number(text.replaceAll(",", ""))),
    sessions: texts("#sessions li"),
    calls: texts("#calls li"),
    subjects: texts("#calls pre"),
    hooks: [...body.querySelectorAll("tbody tr")].map((row) => texts("th, td", row)),
    refusals: texts("#refusals li"),
    empty: texts(".empty:not([hidden])"),
    elements: body.querySelectorAll("*").length,
    foreign: body.querySelectorAll("img, main a, b, iframe, svg, main script").length,
  };
}

async function main(file, steps) {
  const places = process.env.PATH.split(path.delimiter).map((folder) => path.join(folder, "chromium"));
  const executablePath = places.find((place) => fs.existsSync(place));
  if (!executablePath) throw new Error("chromium is not on PATH");
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    const page = await browser.newPage({ offline: true });
    const [url, problems, views] = [pathToFileURL(file).href, [], []];
    page.setDefaultTimeout(90_000);
    page.on("request", (request) => request.url() !== url && problems.push(`request ${request.url()}`));
    page.on("console", (message) => problems.push(message.text()));
    page.on("pageerror", (error) => problems.push(error.message));
    const open = () => page.goto(url);
    for (const [name, ...args] of [["open"], ...steps]) {
      const began = performance.now();
      const { faults } = (await (ACTIONS[name] ?? open)(page, ...args)) ?? {};
      const view = await page.locator("body").evaluate(read);
      views.push({ ...view, faults, millis: Math.round(performance.now() - began) });
    }
    console.log(JSON.stringify({ problems, views }));
  } finally {
    await browser.close();
  }
}

main(process.argv[2], JSON.parse(process.argv[3]));
