// A person's games against agents, kept in this browser and set out like the paper's Tables I and III.
import { $, element } from "./dom.js";

const KEY = "chain-reaction-results-1";
const KEPT = 2000;
const stored = () => JSON.parse(localStorage.getItem(KEY) ?? "[]");

function store(results) {
  localStorage.setItem(KEY, JSON.stringify(results.slice(-KEPT)));
  showResults();
}

/** Make the results agree with `game`: it has one entry while it is finished, and none once that is undone. */
export function syncResult(game) {
  if (game.record || game.people !== 1) return;
  const seat = game.sides.findIndex((side) => !side.agent);
  const rivals = new Set(game.sides.map((side) => side.agent).filter(Boolean));
  const result = {
    id: game.id,
    match: `${[...rivals].sort().join(" and ")} on ${game.rules}`,
    person: game.name(seat),
    first: seat === 0,
    rounds: Math.max(...game.sides.map((_, each) => game.latest.movers.filter((mover) => mover === each).length)),
    seconds: Math.round(game.times.reduce((sum, time) => sum + time, 0)),
    won: game.winner === seat,
    assisted: game.assisted,
  };
  store([...stored().filter(({ id }) => id !== game.id), ...(game.winner === null ? [] : [result])]);
}

export function clearResults() {
  if (confirm("Forget all your results in this browser?")) store([]);
}

export function showResults() {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const results = stored();
  const tables = [...Map.groupBy(results, (result) => result.match)].map(([match, games]) =>
    element(
      "details",
      {},
      element("summary", {}, `You won ${games.filter((game) => game.won).length} of ${games.length} against ${match}`),
      element(
        "table",
        {},
        row("th", ["First", "Rounds", "Time", "Winner"]),
        ...games.map(({ person, first, rounds, seconds, won, assisted }) =>
          row("td", [first ? person : "Agent", rounds, `${seconds} s`, (won ? person : "Agent") + (assisted ? "*" : "")]),
        ),
      ),
    ),
  );
  tables.at(-1)?.setAttribute("open", "");
  const note = results.some((result) => result.assisted) ? "* with undo, hints, analysis or a given start" : "";
  $("results").replaceChildren(...tables, element("p", {}, results.length ? note : "Finish a game against an agent."));
  $("clear-results").hidden = !results.length;
}

addEventListener("storage", showResults); // another tab has finished a game
