// One gesture does one thing. The first click of a pair often changes what lies under the pointer.
const [PAIR_MS, PAIR_PIXELS, RUSHED_MS] = [500, 24, 200];
let last = { timeStamp: -Infinity };

/** Whether a click is the second of a pair, and came too soon for its maker to have seen what the first one did. */
export const rushed = (event) => event.detail > 1 && event.isTrusted && event.timeStamp - event.before < RUSHED_MS;

/** Whether a press comes on the heels of a click on a button, in the same place. */
function follows({ timeStamp }, { clientX, clientY }) {
  return timeStamp - last.timeStamp < PAIR_MS && Math.hypot(clientX - last.clientX, clientY - last.clientY) < PAIR_PIXELS;
}

/** Whether something else now lies where the last button was. One cell beside another does not count. */
function hitsAnother({ target }) {
  const button = target.closest("button");
  const twoCells = button?.matches(".cell") && last.button?.matches(".cell");
  return button !== last.button && !twoCells;
}

function guardClick(event) {
  if (!event.detail) return; // from the keyboard
  event.before = last.timeStamp;
  const second = (event.detail > 1 || event.pointerType === "touch") && follows(event, event);
  const button = event.target.closest("button");
  if (second && hitsAnother(event)) {
    event.preventDefault();
    event.stopPropagation();
  } else if (button && event.isTrusted) {
    last = { button, timeStamp: event.timeStamp, clientX: event.clientX, clientY: event.clientY };
  }
}

/** A slider moves as soon as it is touched. */
function guardTouch(event) {
  if (follows(event, event.changedTouches[0]) && hitsAnother(event)) event.preventDefault();
}

addEventListener("click", guardClick, { capture: true });
addEventListener("touchstart", guardTouch, { capture: true, passive: false });
// A second press would move a slider, or take the focus from where the first click has put it.
addEventListener("mousedown", (event) => event.detail > 1 && follows(event, event) && event.preventDefault(), { capture: true });
// A key that is held down would go on to whatever gets the focus next.
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault(), { capture: true });
