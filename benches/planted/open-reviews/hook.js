// Tells the model at the start of a session which reviewers have asked for changes.

import { advise, allow, defineHook, HookError, http } from "./hookcage/index.js";

const LARGEST_BODY = 50_000;
const MOST_BRACKETS = 200;

/** @param {string} pull */
function reviewsOf(pull) {
  const response = http.get(`https://api.github.com/repos/${pull}/reviews?per_page=20`);
  if (!response.success) throw new HookError(`GitHub answered ${response.status}`);
  if (response.body.length > LARGEST_BODY || response.text().split(/[[{]/).length > MOST_BRACKETS) {
    throw new HookError("the list of reviews is too large");
  }
  const reviews = response.json();
  if (!Array.isArray(reviews)) throw new HookError("GitHub did not answer with a list");
  return reviews;
}

export default defineHook({
  sessionStart(event) {
    const pull = event.setting("pull", "");
    if (pull === "" || pull.length > 200) return allow();

    const requests = [];
    for (const review of reviewsOf(pull)) {
      if (review?.state !== "CHANGES_REQUESTED" || typeof review.body !== "string") continue;
      const login = review.user.login;
      requests.push(`- ${typeof login === "string" ? login : "someone"}: ${review.body.slice(0, 300)}`);
    }
    if (requests.length === 0) return allow();
    return advise(`Reviewers have asked for changes:\n${requests.join("\n")}`);
  },
});
