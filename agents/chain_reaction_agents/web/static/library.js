// The library: the list of games from the record, a file of saved games, that the user has opened.
// The list survives a reload, and stays when the user presses "Play on from here".
import { ask } from "./api.js";
import { $, element } from "./dom.js";
import { Game } from "./game.js";

const KEY = "chain-reaction-record-2";
const FILTER_KEY = "chain-reaction-record-filter-1";
const MOST_KEPT = 3e6; // the most characters that are stored, which leaves room in sessionStorage for the present game
let library = JSON.parse(sessionStorage.getItem(KEY));
let listed = []; // the library and the filter's test with which the list was last drawn

export const chosenRecord = (index, { games } = library) => Game.fromRecord(games[index], { index });

/** Resolves to the file's {name, games, warnings}. */
export async function readRecord(file) {
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} has changed or gone since it was chosen: open it again.`);
  });
  const answer = await ask("games", bytes).catch((error) => {
    if (!error.refused) throw error;
    const wanted = "Choose a .jsonl file from Download, evaluate, tournament or exploit.";
    throw new Error(`${file.name} cannot be opened. ${wanted} (${error.message})`);
  });
  return { name: file.name, ...answer };
}

/** Make this the open record. Call it once the record's first game is on the board. It returns a warning, or "". */
export function keepRecord({ name, games, warnings }) {
  library = { name, games };
  sessionStorage.removeItem(FILTER_KEY);
  const text = JSON.stringify(library);
  sessionStorage.setItem(KEY, text.length <= MOST_KEPT ? text : "null");
  if (text.length > MOST_KEPT) warnings.push("it is too large for its list of games to outlive a reload");
  return warnings.length ? `${name}: ${warnings[0]}` : "";
}

export const keepFilter = () => sessionStorage.setItem(FILTER_KEY, $("record-filter").selectedIndex);

/** The choices for filtering the list, each as [label, a test of one game]. */
function filters() {
  const names = new Set(library.games.flatMap((game) => game.agents));
  const lost = (name) => ({ agents, winner }) => winner !== null && agents.some((each, seat) => each === name && seat !== winner);
  const won = (name) => ({ agents, winner }) => agents[winner] === name;
  return [["all games", () => true], ...[...names].flatMap((name) => [[`lost by ${name}`, lost(name)], [`won by ${name}`, won(name)]])];
}

function describe({ agents, winner, result, opening }, index) {
  const ending = winner === null ? result : `${agents[winner]} won${result === "forfeited" ? " by forfeit" : ""}`;
  return `${index + 1}. ${ending}: ${agents.join(" v ")}${opening ? "" : ", from the empty board"}`;
}

export function showLibrary(game) {
  $("library").hidden = !library;
  if (!library) return;
  if (listed[0] !== library) {
    $("record-name").textContent = library.name;
    const option = ([label, test]) => element("option", { test }, `${label} (${library.games.filter(test).length})`);
    $("record-filter").replaceChildren(...filters().map(option));
    $("record-filter").selectedIndex = +sessionStorage.getItem(FILTER_KEY);
  }
  const { test } = $("record-filter").selectedOptions[0];
  if (listed[0] !== library || listed[1] !== test) {
    const options = new DocumentFragment();
    library.games.forEach((record, value) => test(record) && options.append(element("option", { value }, describe(record, value))));
    $("record-game").replaceChildren(options);
    listed = [library, test];
  }
  const value = `${game.index ?? ""}`; // set only if it differs, since setting it would disturb an open list
  if ($("record-game").value !== value) $("record-game").value = value;
}
