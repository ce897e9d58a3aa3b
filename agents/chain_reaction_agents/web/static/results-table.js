// "Your results": a table for each opponent under each set of rules, set out like the paper's Tables I and III.
import { $, element } from "./dom.js";
import { results } from "./results.js";
import { PLACES } from "./words.js";

const LEGEND = [
  "First: who moved first. Rounds: how often the turn went round. Time: everyone's thinking together.",
  "* Played with undo, hints, analysis or a given start.",
  "† Another ending of a game that had already ended. It is not counted.",
];
let drawn = null; // the keys of localStorage when the tables were last drawn

function outcome({ winner, places, assisted, counts }) {
  const text = places?.map(([person, place]) => `${person} ${place === null ? "still in" : PLACES[place]}`).join(", ") ?? winner;
  return `${text}${assisted ? "*" : ""}${counts ? "" : "†"}`;
}

/** "You won 2" if one person played each game. Otherwise each person's wins, by name. */
function winsIn(games) {
  const peopleOf = (game) => game.places?.map(([person]) => person) ?? ["You"];
  if (games.every((game) => peopleOf(game).length === 1)) return `You won ${games.filter((game) => game.won).length}`;
  const people = [...new Set(games.flatMap(peopleOf))];
  return people.map((person) => `${person} won ${games.filter((game) => game.winner === person).length}`).join(" and ");
}

function table(match, games, open) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const cells = (game) => [
    game.first, game.rounds, `${game.seconds} s`, outcome(game),
    game.record ? element("button", { onclick: () => open(game) }, "Open") : "",
  ];
  const counted = games.filter((game) => game.counts);
  const headline = `${winsIn(counted)} of ${counted.length} against ${match}`;
  const header = ["First", "Rounds", "Time", games.at(-1).places ? "Place" : "Winner", ""];
  return element(
    "details",
    {},
    element("summary", {}, element("b", {}, games.at(-1).title ?? ""), " ", headline),
    element("table", {}, row("th", header), ...games.map((game) => row("td", cells(game)))),
  );
}

/**
 * Draw the tables. The table of the opponent that was played last comes first, and is unfolded.
 * When the user presses "Open" beside a result, `open` is called with that result.
 */
export function showResults(open) {
  const signature = Object.keys(localStorage).sort().join();
  if (signature === drawn) return;
  drawn = signature;
  const all = results();
  const tables = [...Map.groupBy(all.toReversed(), (result) => result.match)].map(([match, games]) => table(match, games.reverse(), open));
  tables[0]?.setAttribute("open", "");
  const notes = all.length ? LEGEND : ["Finish a game against an agent."];
  $("results").replaceChildren(...tables, ...notes.map((note) => element("p", {}, note)));
  $("clear-results").hidden = !all.length;
}
