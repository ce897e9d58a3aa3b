// The results of people's games against agents, kept in this browser's localStorage. Each result has its own key, so
// tabs never overwrite each other. A result's `record` holds its game's moves, so that the game can be replayed.
import { places } from "./game.js";

const PREFIX = "chain-reaction-result-2 ";
const EARLIER = "chain-reaction-results-1"; // the key of the single list in which releases 0.1.0 and 0.2.0 kept results
const [KEPT, MOST_CHARACTERS] = [2000, 2e6]; // the limits on the number of results and on their size: see `makeRoom`

const keys = () => Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));

/**
 * All the results, the oldest first. With three or more players, `places` holds [name, place] for each person, and the
 * winner's place is 0. In results from release 0.3.0, the place is null for a person who was still playing.
 */
export function results() {
  const earlier = JSON.parse(localStorage.getItem(EARLIER) ?? "[]").map(({ person, first, won, ...rest }) => (
    { ...rest, first: first ? person : "Agent", winner: won ? person : "Agent", won, counts: true }
  ));
  const stored = keys().map((key) => ({ key, ...JSON.parse(localStorage.getItem(key)) })).filter((result) => result.time);
  return [...earlier, ...stored.sort((a, b) => a.time - b.time)];
}

/** The result as it is stored now. Its record may have grown since the table was drawn. */
export const latestOf = (result) => JSON.parse(localStorage.getItem(result.key)) ?? result;

export function forgetResults() {
  for (const key of [EARLIER, ...keys()]) localStorage.removeItem(key);
}

/**
 * Store a game's result. Call this after each move of a game that has an `ending`, which means that every person's
 * place is settled. Each ending has one result, however often or in however many tabs it is reached. If agents play
 * on after the ending, only the result's record grows.
 */
export function keepResult(game) {
  if (game.people === 0 || game.people === game.sides.length) return;
  const key = `${PREFIX}${game.id} ${game.ending}`;
  const listed = JSON.parse(localStorage.getItem(key));
  if (!listed) {
    makeRoom();
    localStorage.setItem(key, JSON.stringify(resultOf(game)));
  } else if (listed.record?.moves.every((move, ply) => move === game.moves[ply])) {
    localStorage.setItem(key, JSON.stringify({ ...listed, record: game.toRecord() }));
  }
}

/** Who played a result's game. Results from release 0.3.0 lack `sides`, and name only their agents, in `match`. */
export function sidesOf({ sides, record, match }) {
  const agents = match.slice(0, match.lastIndexOf(" on ")).split(" and ");
  return sides ?? record.agents.map((name) => (agents.includes(name) ? { agent: name } : { agent: "", typed: name }));
}

function resultOf(game) {
  const { sides, winner } = game;
  const { outAt, movers } = game.latest;
  const seats = [...sides.keys()].filter((seat) => !sides[seat].agent);
  const rivals = Map.groupBy(sides.filter((side) => side.agent), (side) => side.agent);
  const label = (seat) => (sides[seat].agent ? "Agent" : game.name(seat));
  return {
    time: Date.now(),
    match: `${[...rivals.keys()].sort().join(" and ")} on ${game.rules}`,
    title: [...rivals.values()].map(([side]) => side.title ?? side.agent).join(" and "),
    first: label(0),
    rounds: Math.max(...sides.map((_, seat) => movers.filter((mover) => mover === seat).length)),
    seconds: Math.round(game.times.reduce((sum, time) => sum + time, 0)),
    winner: winner === null ? "" : label(winner),
    won: seats.includes(winner),
    places: sides.length > 2 ? seats.map((seat) => [label(seat), places(outAt)[seat]]) : undefined,
    assisted: game.assisted,
    counts: game.counts,
    sides,
    record: game.toRecord(),
  };
}

/** Going from the newest result back, drop the records beyond MOST_CHARACTERS, and delete the results beyond KEPT. */
function makeRoom() {
  let characters = 0;
  results().filter(({ key }) => key).reverse().forEach(({ key, ...result }, newer) => {
    characters += JSON.stringify(result).length;
    if (newer + 1 >= KEPT) localStorage.removeItem(key);
    else if (characters > MOST_CHARACTERS && result.record) localStorage.setItem(key, JSON.stringify({ ...result, record: null }));
  });
}
