// Stepping back and forward through a game. A position is given by its ply, the number of moves made before it.
// The server must describe each position, so the user can press buttons faster than the positions can be shown.
import { state, updateGame } from "./store.js";

let wanted = null; // the game's id and the ply that were last asked for, until that position is shown

/** The ply that the user last asked for, which the next press starts from. */
export const plyAskedFor = (game) => (wanted?.id === game.id ? wanted.ply : game.shown);

/** Show the position at `ply`. If an earlier call is still at work, its loop goes on to the newly wanted position. */
export async function goTo(ply) {
  const underWay = wanted !== null;
  wanted = { id: state.game.id, ply: Math.max(0, Math.min(ply, state.game.moves.length)) };
  if (underWay) return;
  try {
    for (let reached = null; reached !== wanted; ) {
      reached = wanted;
      await updateGame((game) => game.id === reached.id && game.goTo(reached.ply));
    }
  } finally {
    wanted = null;
  }
}
