// Lets the game go on by itself: agents move, and a record plays on.
import { ask } from "./api.js";
import { sleep } from "./dom.js";
import { report } from "./problems.js";
import { state, updateGame } from "./store.js";

const PAUSE_MS = 450;
/** The agent's answer for one position. It outlives pauses and redrawing, so that it is asked for only once. */
let thought = null;

const keyOf = (game) => `${game.id} ${game.moves}`;

/** "thinking", "refused" by the server, "unanswered", or nothing. */
export const thinking = (game) => thought?.key === keyOf(game) && thought.status;

/** Stop an agent that is thinking about any other position than this game's. */
export function forgetOthers(game) {
  if (thought && thought.key !== keyOf(game)) forget();
}

/** So that the agent is asked again. */
export function forgetRefusal() {
  if (thought?.status === "refused") forget();
}

function forget() {
  thought.stop.abort();
  thought = null;
  report("agent");
}

function think(game) {
  if (thought?.key !== keyOf(game) || thought.status === "unanswered") {
    const own = (thought = { key: keyOf(game), stop: new AbortController(), status: "thinking" });
    own.answer = ask("move", { ...game.question, agent: game.mover.agent }, own.stop.signal);
    own.answer.then(() => (own.status = null), (error) => (own.status = error.refused ? "refused" : "unanswered"));
  }
  return thought.answer;
}

/** Make the next move that is not a person's, if one is owed. `once` makes it at once, even if the game is paused. */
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
