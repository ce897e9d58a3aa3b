// People's games against agents, kept in this browser. Each has a key of its own, so tabs never overwrite each other.
import { places } from "./game.js";

const PREFIX = "chain-reaction-result-2 ";
const EARLIER = "chain-reaction-results-1"; // one list, as 0.1.0 and 0.2.0 kept them
const [KEPT, MOST_CHARACTERS] = [2000, 2e6];

const keys = () => Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
const keyOf = (game, moves) => `${PREFIX}${game.id} ${moves.reduce((hash, move) => (hash * 401 + move + 1) % (2 ** 31 - 1), 0)}`;

/** All of them, the oldest first. A `place` counts from 0, and is null for a person who was still playing. */
export function results() {
  const earlier = JSON.parse(localStorage.getItem(EARLIER) ?? "[]").map(({ person, first, won, ...rest }) => (
    { ...rest, first: first ? person : "Agent", winner: won ? person : "Agent", won, counts: true }
  ));
  const stored = keys().map((key) => ({ key, ...JSON.parse(localStorage.getItem(key)) })).filter((result) => result.time);
  return [...earlier, ...stored.sort((a, b) => a.time - b.time)];
}

export function forgetResults() {
  for (const key of [EARLIER, ...keys()]) localStorage.removeItem(key);
}

/**
 * Call it after each move. When it ends or a person goes out, the game is listed, in the place of its own earlier row.
 * A game counts as it first ended. An ending after an undo, or after playing on, is listed too and does not count.
 */
export function withResultKept(game) {
  const { sides, moves, winner, counted, latest: { outAt, movers } } = game;
  const seats = [...sides.keys()].filter((seat) => !sides[seat].agent);
  const ended = seats.some((seat) => winner !== null || outAt[seat] === moves.length);
  if (!ended || seats.length === sides.length) return game;

  const follows = (earlier) => earlier?.every((move, ply) => move === moves[ply]);
  const counts = !counted || follows(counted);
  const outgrown = [counted, game.listed].filter((earlier) => follows(earlier) && earlier.length < moves.length);
  for (const earlier of outgrown) localStorage.removeItem(keyOf(game, earlier));
  if (localStorage.getItem(keyOf(game, moves))) return game;
  const rivals = Map.groupBy(sides.filter((side) => side.agent), (side) => side.agent);
  const label = (seat) => (sides[seat].agent ? "Agent" : game.name(seat));
  const result = {
    time: Date.now(),
    match: `${[...rivals.keys()].sort().join(" and ")} on ${game.rules}`,
    title: [...rivals.values()].map(([side]) => side.title ?? side.agent).join(" and "),
    first: label(0),
    rounds: Math.max(...sides.map((_, seat) => movers.filter((mover) => mover === seat).length)),
    seconds: Math.round(game.times.reduce((sum, time) => sum + time, 0)),
    winner: winner === null ? "" : label(winner),
    won: seats.includes(winner),
    places: sides.length > 2 ? seats.map((seat) => [label(seat), seat === winner || outAt[seat] ? places(outAt)[seat] : null]) : undefined,
    assisted: game.assisted,
    counts,
    record: game.toRecord(),
  };
  makeRoom();
  localStorage.setItem(keyOf(game, moves), JSON.stringify(result));
  return game.with(counts ? { counted: moves } : { listed: moves });
}

/** The oldest results lose their moves, and in the end their place. */
function makeRoom() {
  let characters = 0;
  results().filter(({ key }) => key).reverse().forEach(({ key, ...result }, newer) => {
    characters += JSON.stringify(result).length;
    if (newer + 1 >= KEPT) localStorage.removeItem(key);
    else if (characters > MOST_CHARACTERS && result.record) localStorage.setItem(key, JSON.stringify({ ...result, record: null }));
  });
}
