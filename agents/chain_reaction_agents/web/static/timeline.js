// Moving through a game. The server must describe each position, so presses can come faster than they are carried out.
import { state, updateGame } from "./store.js";

let wanted = null; // {id, ply}, while that position is still to be shown

/** The ply that the user last asked for, which the next press starts from. */
export const plyAskedFor = (game) => (wanted?.id === game.id ? wanted.ply : game.shown);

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
