// Lets the game go on by itself: agents make their moves, and the replay of a saved game steps forward.
import { ask } from "./api.js";
import { sleep } from "./dom.js";
import { report } from "./problems.js";
import { state, updateGame } from "./store.js";

const PAUSE_MS = 450;
/** The request for an agent's move in one position. It survives pauses and redrawing, so it is sent only once. */
let thought = null;

const keyOf = (game) => `${game.id} ${game.moves}`;

/** The state of this game's request: "thinking", "refused" by the server, "unanswered", or else a falsy value. */
export const thinking = (game) => thought?.key === keyOf(game) && thought.status;

/** Stop an agent that is thinking about any position other than this game's. */
export function forgetOthers(game) {
  if (thought && thought.key !== keyOf(game)) forget();
}

/** Forget a request that the server refused, so that the agent is asked again. */
export function forgetRefusal() {
  if (thought?.status === "refused") forget();
}

function forget() {
  thought.stop.abort();
  thought = null;
  report("agent"); // with no message, this clears the agent's problem
}

function think(game) {
  if (thought?.key !== keyOf(game) || thought.status === "unanswered") {
    const own = (thought = { key: keyOf(game), stop: new AbortController(), status: "thinking" });
    own.answer = ask("move", { ...game.question, agent: game.mover.agent }, own.stop.signal);
    own.answer.then(() => (own.status = null), (error) => (own.status = error.refused ? "refused" : "unanswered"));
  }
  return thought.answer;
}

/** Make the next move, if it is an agent's or a replay's. With `once`, do so without delay and even when paused. */
export async function goOn({ once = false } = {}) {
  const { game, speed } = state;
  const agentsTurn = game.open && game.mover.agent;
  if ((game.paused && !once) || (!agentsTurn && game.atEnd) || thinking(game) === "refused") return;
  const [answer] = await Promise.all([agentsTurn && think(game), sleep(once ? 0 : PAUSE_MS / 2 ** speed)]);
  const moved = await updateGame((now) => {
    if (keyOf(now) !== keyOf(game) || now.shown !== game.shown || (now.paused && !once)) return null;
    return answer ? now.play(answer.move, answer.seconds) : now.with({ shown: now.shown + 1 });
  });
  if (moved) report("agent");
}
