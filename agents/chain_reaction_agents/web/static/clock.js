// A clock for thinking times, which stands still while the page is hidden or closed.
const KEY = "chain-reaction-clock-1";
// away: the milliseconds for which the page has been hidden. leftAt: when it was hidden, or null if it is visible.
let { away, leftAt } = JSON.parse(sessionStorage.getItem(KEY)) ?? { away: 0, leftAt: null };

/** The time on this clock, in milliseconds. */
export const presentTime = () => (leftAt ?? Date.now()) - away;

function setHidden(hidden) {
  if (hidden) {
    leftAt ??= Date.now();
  } else if (leftAt !== null) {
    away += Date.now() - leftAt;
    leftAt = null;
  }
  sessionStorage.setItem(KEY, JSON.stringify({ away, leftAt }));
}

const follow = () => setHidden(document.visibilityState === "hidden");
document.addEventListener("visibilitychange", follow);
addEventListener("pageshow", follow);
addEventListener("pagehide", () => setHidden(true));
follow();
