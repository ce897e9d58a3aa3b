// Puts the answer to the "Why lost?" button into words. `blame` is that answer, from `blame` in ../views.py.
import { placeOf, withColour } from "./words.js";

const percent = (chance) => `${Math.round(100 * chance)}%`;

/** The move that is marked on the board: the one that lost the game, or else the worst. */
export const markedMove = (blame) => blame?.mistake ?? blame?.worst ?? null;

/** The number of moves made in the position at which the answer is shown. */
export const plyOfBlame = ({ blame, opening }) => markedMove(blame)?.ply ?? opening;

function describeMove(game, { seat, played, better, before, after, proven, judge }) {
  const move = `${withColour(game, seat)} played ${placeOf(played, game.cols)}`;
  const instead = `Better: ${placeOf(better, game.cols)}`;
  if (judge === "the solver") return `${move}, and turned a win into a loss. ${instead}, which wins. The solver has proved both.`;
  const harm = proven ? "which is proven to lose" : `for a chance of ${percent(after)}`;
  return `${move}, ${harm}. ${instead}, for ${percent(before)} in the opinion of ${judge}.`;
}

function describeHopes(game, { loser, judge, proven, had_a_chance: hadAChance }) {
  const who = withColour(game, loser);
  if (proven) return `${who} never had a chance: the solver has proved each of those positions lost.`;
  if (hadAChance) return `No single move of ${who} lost this game, in the opinion of ${judge}.`;
  return `${who} never had a chance, in the opinion of ${judge}.`;
}

export function describeBlame(game) {
  const { blame } = game;
  if (blame.mistake) return describeMove(game, blame.mistake);
  const sentences = [describeHopes(game, blame)];
  if (blame.began_lost) sentences.push("That seat starts out lost against perfect play.");
  if (blame.worst) sentences.push(`The worst move: ${describeMove(game, blame.worst)}`);
  return sentences.join(" ");
}

/**
 * Whether the answer is about the position on show. A game stored by an older version of the page may hold an answer
 * of another form, which has no `judge` and is not shown.
 */
export const showsBlame = (game) => Boolean(game.blame?.judge) && plyOfBlame(game) === game.shown;
