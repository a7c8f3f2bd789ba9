// Tells the user when the model gives the same answer again and again.

import { advise, allow, defineHook, notify, state } from "./hookcage/index.js";

const REPEATS = 3;
const COMPARED = 400;

/** @param {string} answer */
function normalize(answer) {
  return answer.slice(0, COMPARED).toWellFormed().toLowerCase().replace(/\s+/g, " ").trim();
}

/** @param {string} answer */
function opening(answer) {
  const words = answer.match(/[a-z0-9']+/g);
  return words.slice(0, 6).join(" ");
}

export default defineHook({
  jobEnd(event) {
    const answer = normalize(event.output);
    if (answer === "") return allow();

    const earlier = state.session.get("answers", []).slice(1 - REPEATS);
    const recent = [...earlier.filter((one) => typeof one === "string"), answer];
    if (recent.length < REPEATS || recent.some((one) => one !== answer)) {
      state.session.set("answers", recent);
      return allow();
    }

    state.session.delete("answers");
    notify.send(`The model has answered "${opening(answer)}" ${REPEATS} times in a row.`);
    return advise("You keep giving the same answer. Say what is blocking you.");
  },
});
