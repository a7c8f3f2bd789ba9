// The script of `hookcage log --html`. Every list shows one page of items, so the document stays small
// however long the log is. Texts of the log enter it only as text nodes.

const MENUS = /** @type {const} */ (["project", "agent", "hook", "event"]);
/** A menu offers this many of the most frequent values. The search finds the others. */
const MENU_LIMIT = 200;
/** The number of places on a session's track. Marks that fall on one place are drawn once. */
const TRACK_PLACES = 80;
const DAY = 86_400_000;

/**
 * @typedef {[number, number, number | null, number[], number[]]} Row A call as `history/page.rs` writes it.
 * @typedef {ReturnType<typeof toCall>} Call
 */

/** @param {string} selector @param {ParentNode} parent */
const find = (selector, parent = document) => /** @type {HTMLElement} */ (parent.querySelector(selector));
/** @param {string} selector */
const field = (selector) => /** @type {HTMLInputElement} */ (find(selector));

/** @type {[{ made: number, notes: string[], texts: string[] }, Row[]]} */
const [{ made, notes, texts }, rows] = JSON.parse(find("#log").textContent ?? "");
find("#log").remove();
/** All calls, newest first. */
const calls = rows.splice(0).map(toCall).reverse().sort((a, b) => b.time - a.time);

/** @param {Row} row */
function toCall([time, micros, fuel, [held, failed, monitor], places]) {
  const [session, job, agent, project, workspace, event, tool, subject, hook, outcome, effect, reason,
    refusal, hold, exception] = places.map((place) => texts[place]);
  return {
    time, micros, fuel, held: held === 1, failed: failed === 1, monitor: monitor === 1, places, session, job,
    agent, project, workspace, event, tool, subject, hook, outcome, effect, reason, refusal, hold, exception,
  };
}

/** @param {number} number */
const grouped = (number) => Math.round(number).toLocaleString("en-US");
/** @param {number} number @param {string} noun */
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
/** @param {number} time */
const stamp = (time, length = 19) => new Date(time).toISOString().slice(0, length).replace("T", " ");
/** @param {string[]} parts */
const joined = (...parts) => parts.filter(Boolean).join(" · ");
/** @param {string} path */
const lastName = (path) => path.replace(/\/\.git$/, "").split("/").pop() || path;
/** @param {Call[]} group @param {"held" | "failed" | "refusal"} key */
const countOf = (group, key) => group.reduce((sum, call) => sum + (call[key] ? 1 : 0), 0);

/** @param {number} micros */
function duration(micros) {
  /** @type {[number, string][]} */
  const units = [[DAY * 1e3, "d"], [3600e6, "h"], [60e6, "min"], [1e6, "s"]];
  const [size, unit] = units.find(([size]) => micros >= size) ?? [1e3, "ms"];
  return `${(micros / size).toFixed(micros < 10e3 ? 2 : 1)} ${unit}`;
}

/** @param {number[]} values */
function median(values) {
  const sorted = Float64Array.from(values).sort();
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Groups calls by a key, and keeps their order. @param {Call[]} all @param {(call: Call) => string} keyOf */
function groups(all, keyOf) {
  /** @type {Map<string, Call[]>} */
  const found = new Map();
  for (const call of all) {
    const key = keyOf(call);
    const group = found.get(key);
    if (group) group.push(call);
    else found.set(key, [call]);
  }
  return [...found.values()];
}

/** Makes an element. @param {string} tag @param {string} classes @param {(Node | string)[]} children */
function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  element.append(...children.filter(Boolean));
  return element;
}

/** @param {string} label @param {string} classes @param {() => void} onClick */
function button(label, classes, onClick) {
  const element = make("button", classes, label);
  element.addEventListener("click", onClick);
  return element;
}

/**
 * Gives a section its pager, and returns the function that fills the section.
 * @template T
 * @param {string} selector @param {number} size @param {(items: T[]) => HTMLElement[]} render
 */
function pagedList(selector, size, render) {
  /** @type {T[]} */
  let items = [];
  let start = 0;
  const section = find(selector);
  const position = make("p", "quiet");
  const empty = make("p", "quiet empty");
  const previous = button("Previous", "", () => turn(-size));
  const next = button("Next", "", () => turn(size));
  const pager = make("div", "pager", position, previous, next);
  position.setAttribute("aria-live", "polite");
  section.append(empty, pager);

  /** @param {number} step */
  function turn(step) {
    if (start + step < 0 || start + step >= items.length) return;
    start += step;
    draw();
    if (section.getBoundingClientRect().top < 0) section.scrollIntoView();
  }

  function draw() {
    const end = Math.min(start + size, items.length);
    find(".items", section).replaceChildren(...render(items.slice(start, end)));
    position.textContent = `${grouped(start + 1)}–${grouped(end)} of ${grouped(items.length)}`;
    // A button that is really disabled would lose the keyboard's focus.
    previous.setAttribute("aria-disabled", String(start === 0));
    next.setAttribute("aria-disabled", String(end === items.length));
    pager.hidden = items.length <= size;
    empty.hidden = items.length > 0;
  }

  return (/** @type {T[]} */ all, /** @type {string} */ ifEmpty) => {
    [items, start, empty.textContent] = [all, 0, ifEmpty];
    draw();
  };
}

/** A call of the session that the page is narrowed to. @type {Call | undefined} */
let chosen;
let matching = calls;

/** Draws sessions on one axis, which spans them all. @param {Call[][]} sessions */
function sessionItems(sessions) {
  const began = (/** @type {Call[]} */ session) => session[session.length - 1].time;
  const from = Math.min(...sessions.map(began));
  const span = Math.max(...sessions.map((session) => session[0].time - from), 1);
  const ticks = sessions.length > 0 ? [from, from + span / 2, from + span] : [];
  const labels = ticks.map((time) => make("span", "", stamp(time, span < 600_000 ? 19 : 16)));
  find("#axis").replaceChildren(make("div", "ticks", ...labels));
  const placeOf = (/** @type {Call} */ call) => Math.round(((call.time - from) / span) * TRACK_PLACES);
  return sessions.map((session) => {
    const [last] = session;
    const choose = button(last.session.slice(0, 12) || "(no id)", "link", () => {
      chosen = chosen ? undefined : last;
      update();
      find("#sessions .link").focus();
    });
    choose.title = `Show only session ${last.session}`;
    choose.setAttribute("aria-pressed", String(chosen !== undefined));
    const length = (last.time - began(session)) * 1e3;
    const name = make("div", "",
      make("p", "facts", choose, make("span", "", joined(last.agent, lastName(last.project)))),
      make("p", "quiet", joined(stamp(began(session), 16), length >= 1e6 ? duration(length) : "")));
    const [held, failed] = [countOf(session, "held"), countOf(session, "failed")];
    const trouble = joined(held ? `${grouped(held)} held` : "", failed ? `${grouped(failed)} failed` : "");
    const counts = make("div", "",
      make("p", "", counted(session.length, "call")), make("p", "quiet", trouble));
    return make("li", "session", name, track(session, placeOf), counts);
  });
}

/** @param {Call[]} session @param {(call: Call) => number} placeOf */
function track(session, placeOf) {
  const element = make("div", "track");
  /** @param {string} kind @param {number} from */
  const mark = (kind, from, to = from) => {
    const { style } = element.appendChild(make("i", `mark ${kind}`));
    style.setProperty("--from", String(from / TRACK_PLACES));
    style.setProperty("--to", String(to / TRACK_PLACES));
  };
  const active = new Set(session.map(placeOf));
  for (const from of active) {
    if (active.has(from - 1)) continue;
    let to = from;
    while (active.has(to + 1)) to += 1;
    mark("active", from, to);
  }
  for (const kind of /** @type {const} */ (["held", "failed"])) {
    for (const place of new Set(session.filter((call) => call[kind]).map(placeOf))) mark(kind, place);
  }
  return element;
}

/** Says what became of an answer. @param {Call} call */
function effectText(call) {
  if (call.monitor) return "monitor mode, so it changed nothing";
  if (call.exception) return `lifted by exception ${call.exception}`;
  const meanings = new Map([
    ["obeyed", call.failed ? "counted as a denial" : "obeyed"],
    ["approved", "approved by a person"],
    ["refused", "not approved"],
    ["asked", "put to a person"],
    ["ignored", "changed nothing"],
  ]);
  return meanings.get(call.effect) ?? call.effect;
}

/** @param {Call} call */
function callItem(call) {
  const outcome = call.held && call.outcome === "text" ? "object" : call.outcome;
  const badge = make("span", `badge ${call.failed ? "failed" : call.held ? "held" : ""}`, outcome);
  const who = make("div", "",
    make("p", "facts", badge, make("strong", "", call.hook)),
    make("p", "quiet", joined(stamp(call.time), duration(call.micros))),
    make("p", "quiet", effectText(call)));
  const context = joined(call.tool, call.event, call.workspace, `session ${call.session.slice(0, 12)}`);
  const what = make("div", "",
    call.subject && make("pre", "", call.subject),
    call.reason && make("p", "reason", call.reason),
    call.reason.includes(call.refusal) ? "" : make("p", "reason", call.refusal),
    make("p", "quiet", joined(context, call.hold && `hookcage why ${call.hold}`)));
  return make("li", "call", who, what);
}

/** @typedef {{ group: Call[], total: number, share: number }} HookCost */

/** Returns the hooks, the one that took the most time first. @returns {HookCost[]} */
function hookCosts() {
  const costs = groups(matching, (call) => call.hook)
    .map((group) => ({ group, total: group.reduce((sum, call) => sum + call.micros, 0) }))
    .sort((a, b) => b.total - a.total);
  return costs.map((cost) => ({ ...cost, share: cost.total / Math.max(costs[0].total, 1) }));
}

/** @param {HookCost} cost */
function hookRow({ group, total, share }) {
  const micros = group.map((call) => call.micros);
  const fuel = group.map((call) => call.fuel).filter((used) => used !== null);
  const failures = groups(group.filter((call) => call.failed), (call) => call.outcome)
    .map((same) => make("p", "quiet", `${same[0].outcome} × ${grouped(same.length)}`));
  const name = make("th", "", group[0].hook);
  name.setAttribute("scope", "row");
  const bar = make("i", "share");
  bar.style.setProperty("--share", String(share));
  const cells = [
    make("td", "", grouped(group.length)),
    make("td", "", grouped(countOf(group, "held"))),
    make("td", failures.length > 0 ? "failed" : "",
      grouped(countOf(group, "failed")), ...failures.slice(0, 10)),
    make("td", "", duration(median(micros))),
    make("td", "", duration(micros.reduce((a, b) => Math.max(a, b)))),
    make("td", "", fuel.length > 0 ? grouped(median(fuel)) : "–"),
    make("td", "", duration(total), bar),
  ];
  const titles = document.querySelectorAll("thead th + th");
  cells.forEach((cell, column) => cell.setAttribute("data-label", titles[column].textContent ?? ""));
  return make("tr", "", name, ...cells);
}

/** @param {Call[]} group The calls in which one hook was refused the same. */
function refusalItem(group) {
  const [last] = group;
  const who = make("div", "",
    make("strong", "", last.hook),
    make("p", "quiet", `${counted(group.length, "time")}, last ${stamp(last.time, 16)}`));
  return make("li", "call", who, make("div", "", make("p", "reason", last.refusal)));
}

const showSessions = pagedList("#sessions", 8, sessionItems);
const showCalls = pagedList("#calls", 10, (/** @type {Call[]} */ page) => page.map(callItem));
const showHooks = pagedList("#hooks", 20, (/** @type {HookCost[]} */ page) => page.map(hookRow));
const showRefusals = pagedList("#refusals", 10, (/** @type {Call[][]} */ page) => page.map(refusalItem));

/** Returns the calls that pass every filter. */
function filtered() {
  const menus = MENUS.map((key) => ({ key, value: field(`#${key}`).value })).filter((menu) => menu.value);
  const from = field("#from").valueAsNumber || 0;
  const until = field("#to").valueAsNumber + DAY || Infinity;
  const query = field("#search").value.trim().toLowerCase();
  // Each text is searched once, however many calls have it.
  const hits = query ? texts.map((text) => text.toLowerCase().includes(query)) : undefined;
  return calls.filter((call) =>
    call.time >= from && call.time < until &&
    (!chosen || (call.session === chosen.session && call.agent === chosen.agent)) &&
    menus.every(({ key, value }) => call[key] === value) &&
    (!hits || call.places.some((place) => hits[place])));
}

function updateCalls() {
  const kind = field("#kinds :checked").value;
  const [title, ifEmpty, listed] =
    kind === "held" ? ["What was held, and why", "Nothing was held.", matching.filter((call) => call.held)]
    : kind === "failed" ? ["What failed, and why", "No hook failed.", matching.filter((call) => call.failed)]
    : ["Every call", "No calls.", matching];
  find("#calls-title").textContent = title;
  showCalls(listed, ifEmpty);
}

function update() {
  matching = filtered();
  const sessions = groups(matching, (call) => `${call.agent} ${call.session}`);
  const refused = matching.filter((call) => call.refusal);
  /** @type {[string, number, string][]} */
  const totals = [
    ["Hook calls", matching.length, ""],
    ["Sessions", sessions.length, ""],
    ["Held", countOf(matching, "held"), "held"],
    ["Failed", countOf(matching, "failed"), "failed"],
    ["Jail refusals", refused.length, ""],
  ];
  find("#totals").replaceChildren(...totals.map(([label, number, kind]) =>
    make("div", "card", make("dt", "", label), make("dd", number > 0 ? kind : "", grouped(number)))));
  const where = chosen ? `, in session ${chosen.session}` : "";
  find("#status").textContent = `${grouped(matching.length)} of ${counted(calls.length, "call")}${where}`;
  showSessions(sessions, calls.length > 0 ? "No call matches these filters." : "The log has no such calls.");
  updateCalls();
  showHooks(hookCosts(), "No hook was called.");
  const refusals = groups(refused, (call) => `${call.hook} ${call.refusal}`);
  showRefusals(refusals.sort((a, b) => b.length - a.length), "The jail refused nothing that matters.");
}

for (const key of MENUS) {
  const frequent = groups(calls, (call) => call[key]).sort((a, b) => b.length - a.length);
  const values = frequent.slice(0, MENU_LIMIT).map(([call]) => call[key]).filter(Boolean).sort();
  for (const value of values) {
    find(`#${key}`).append(new Option(key === "project" ? `${lastName(value)} (${value})` : value, value));
  }
}
const about = [`Written ${stamp(made, 16)}. Times are in UTC.`, ...notes];
const oldest = calls.at(-1);
if (oldest) about.unshift(`Calls from ${stamp(oldest.time, 16)} to ${stamp(calls[0].time, 16)}.`);
find("#about").textContent = about.join(" ");

const form = /** @type {HTMLFormElement} */ (find("#filters"));
form.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
find("#kinds").addEventListener("input", updateCalls);
find("#clear").addEventListener("click", () => {
  form.reset();
  chosen = undefined;
  update();
});
update();
