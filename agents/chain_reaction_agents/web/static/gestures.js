// Stops a double click or a double tap from doing two things. The first click of such a pair often changes what lies
// under the pointer, so the second would hit something else. An event's `detail` counts its clicks: 2 for the second.
// Two presses are a pair if they come within PAIR_MS and PAIR_PIXELS of each other.
const [PAIR_MS, PAIR_PIXELS, RUSHED_MS] = [500, 24, 200];
let last = { timeStamp: -Infinity }; // the last click on a button

/** Whether a click is the second of a pair, and came too soon for the user to have seen what the first one did. */
export const rushed = (event) => event.detail > 1 && event.isTrusted && event.timeStamp - event.before < RUSHED_MS;

/** Whether a press comes just after a click on a button, in the same place. */
function follows({ timeStamp }, { clientX, clientY }) {
  return timeStamp - last.timeStamp < PAIR_MS && Math.hypot(clientX - last.clientX, clientY - last.clientY) < PAIR_PIXELS;
}

/** Whether something else now lies where the last button was. A press on one cell and then another does not count. */
function hitsAnother({ target }) {
  const button = target.closest("button");
  const twoCells = button?.matches(".cell") && last.button?.matches(".cell");
  return button !== last.button && !twoCells;
}

function guardClick(event) {
  if (!event.detail) return; // from the keyboard
  event.before = last.timeStamp; // for `rushed`
  const second = (event.detail > 1 || event.pointerType === "touch") && follows(event, event);
  const button = event.target.closest("button");
  if (second && hitsAnother(event)) {
    event.preventDefault();
    event.stopPropagation();
  } else if (button && event.isTrusted) {
    last = { button, timeStamp: event.timeStamp, clientX: event.clientX, clientY: event.clientY };
  }
}

/** A slider moves as soon as it is touched, before any click. So a second tap must be stopped when it starts. */
function guardTouch(event) {
  if (follows(event, event.changedTouches[0]) && hitsAnother(event)) event.preventDefault();
}

addEventListener("click", guardClick, { capture: true });
addEventListener("touchstart", guardTouch, { capture: true, passive: false });
// A second press would move a slider, or take the focus from where the first click has put it.
addEventListener("mousedown", (event) => event.detail > 1 && follows(event, event) && event.preventDefault(), { capture: true });
// If Enter is held down, its repeats would press whatever gets the focus next.
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault(), { capture: true });
