// One gesture does one thing. The first click of a pair often changes what lies under the pointer.
const [PAIR_MS, PAIR_PIXELS, RUSHED_MS] = [500, 24, 300];
let last = { timeStamp: -Infinity };

/** Whether a click is the second of a pair, and came too soon for its maker to have seen what the first one did. */
export const rushed = (event) => event.detail > 1 && Boolean(event.pointerType) && event.timeStamp - event.before < RUSHED_MS;

/** Whether it comes on the heels of a click on a button, in the same place. */
const follows = (event) =>
  event.timeStamp - last.timeStamp < PAIR_MS && Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) < PAIR_PIXELS;

function guard(event) {
  if (!event.pointerType || !event.target.closest("button")) return; // from the keyboard, or on nothing that acts
  const second = event.detail > 1 || (event.pointerType === "touch" && follows(event));
  const [now, before] = [event.target.closest("button"), last.button];
  const twoCells = now.matches(".cell") && before?.matches(".cell");
  event.before = last.timeStamp;
  if (second && now !== before && !twoCells) {
    event.preventDefault();
    event.stopPropagation();
  } else last = { button: now, timeStamp: event.timeStamp, clientX: event.clientX, clientY: event.clientY };
}

addEventListener("click", guard, { capture: true });
// A second press would take the focus from where the first click has put it.
addEventListener("mousedown", (event) => event.detail > 1 && follows(event) && event.preventDefault(), { capture: true });
// A key that is held down would go on to whatever gets the focus next.
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault(), { capture: true });
