// People's games against each agent, kept in this browser and set out like the paper's Tables I and III.
import { $, element } from "./dom.js";

const KEY = "chain-reaction-results-1";
const KEPT = 2000;
const stored = () => JSON.parse(localStorage.getItem(KEY) ?? "[]");

export function addResult(game, winner) {
  const seat = game.sides.findIndex((side) => !side.agent);
  const result = {
    match: `${game.sides[1 - seat].agent} on ${game.rules}`,
    person: game.sides[seat].name,
    first: seat === 0,
    rounds: Math.ceil(game.moves.length / 2),
    seconds: Math.round(game.seconds[0] + game.seconds[1]),
    won: winner === seat,
    assisted: game.assisted,
  };
  localStorage.setItem(KEY, JSON.stringify([...stored(), result].slice(-KEPT)));
  showResults();
}

export function showResults() {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const results = stored();
  const tables = [...Map.groupBy(results, (result) => result.match)].map(([match, games]) =>
    element(
      "table",
      {},
      element("caption", {}, `${match}: won ${games.filter((game) => game.won).length} of ${games.length}`),
      row("th", ["First", "Rounds", "Time", "Winner"]),
      ...games.map(({ person, first, rounds, seconds, won, assisted }) =>
        row("td", [first ? person : "Agent", rounds, `${seconds} s`, (won ? person : "Agent") + (assisted ? "*" : "")]),
      ),
    ),
  );
  const note = results.some((result) => result.assisted) ? "* with undo, hints, analysis or a given start" : "";
  $("results").replaceChildren(...tables, element("p", {}, results.length ? note : "Finish a game against an agent."));
}
