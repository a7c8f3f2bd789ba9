// Has each kind of syntax that the tracer rewrites, and runs it without probes and with them.
/* global __hookcage_hits:writable */

const counter = ((count) => ({
  next: () => ++count,
  reset() {
    count = 0;
  },
}))(0);

class Base {
  #hidden = 1;
  constructor(value) {
    this.value = value ?? this?.#hidden;
  }
  get doubled() {
    return this.value * 2;
  }
  self() {
    return this;
  }
}

class Derived extends Base {
  constructor({ value = 4 } = {}) {
    super(value);
  }
}

// prettier-ignore
function* branches(input) {
  const { size = 2, nested } = input ?? {}
  let text = ""
  outer: for (let index = 0; index < size; index++)
    for (const mark of "ab")
      if (index) if (mark === "b") break outer; else continue; else text += mark
  do text += "."; while (text.length < 4)
  switch (size) { case 0: case 1: text ||= "none"; break; default: }
  try { JSON.parse(text) } catch { /* It is not JSON. */ } finally { yield later() }
  yield [text, nested?.self().value, nested?.["doubled"], nested?.self?.() === nested, nested?.gone?.(1)]
  yield size > 1 ? (a => b => ({ a, b }))(1)(size) : `${nested && "😀"}`
  function later() { return counter.next() } // This is hoisted.
}

function run() {
  counter.reset();
  return [undefined, { size: 0, nested: new Derived() }, { size: 1, nested: new Base() }].map((input) => [
    ...branches(input),
  ]);
}

export function unreached(event) {
  const { tool } = event.arguments;
  return /^rm\b/.test(tool) ? `a ${tool} b` : -7;
}

export default function compare() {
  const plain = run();
  __hookcage_hits = new Uint8ClampedArray(1000);
  const probed = run();
  const hits = [...__hookcage_hits];
  __hookcage_hits = undefined;
  return { plain, probed, hits };
}
