// The one state of a tab. The screen, the count, the results and what a reload finds all follow from it, and a game
// changes only once the server has answered. It lives in sessionStorage, so another tab has its own.
import { ask } from "./api.js";
import { presentTime } from "./clock.js";
import { Game } from "./game.js";
import { keepResult } from "./results.js";

const KEY = "chain-reaction-state-2";
const SET_ASIDE = 10; // of the unfinished games, and as many of the finished
const STALE_MS = 500;

/**
 * setAside: games that another took the place of, the latest last. started: whether one has been chosen.
 * winners: by a game's id, its series of rematches and the player who won it.
 */
export let state = { game: null, setAside: [], winners: {}, started: false, speed: 0, analyse: false, analyst: "" };
let queue = Promise.resolve();
let listener = () => {};

/** Load what was stored. From now on `onChange` hears of each change, with the state before it. */
export function restore(onChange) {
  const stored = JSON.parse(sessionStorage.getItem(KEY));
  if (stored?.game) state = { ...state, ...stored, game: new Game(stored.game), setAside: stored.setAside.map((game) => new Game(game)) };
  listener = onChange;
}

/** Change settings, or anything else that needs no server. */
export function set(changes) {
  const before = state;
  sessionStorage.setItem(KEY, JSON.stringify({ ...state, ...changes }));
  state = { ...state, ...changes };
  listener(before);
}

/**
 * `change(state)` gives a new `game` and any other fields, or nothing. Resolves to whether the state changed.
 * Changes run in turn. One that has waited long for its turn is dropped, since it was meant for what was then on show.
 */
export function update(change) {
  const asked = performance.now();
  const done = queue.then(async () => {
    const changes = performance.now() - asked < STALE_MS && change(state);
    if (!changes) return false;
    let game = await described(changes.game);
    const moved = game.id === state.game?.id && game.moves.length > state.game.moves.length;
    if (moved && game.ending) {
      game = game.with({ counted: game.counted ?? game.ending });
      keepResult(game);
    }
    const won = game.finished && game.counts ? { [game.id]: [game.series, game.sides[game.winner].player] } : {};
    set({ ...changes, game, winners: { ...won, ...state.winners } });
    return true;
  });
  queue = done.catch(() => {});
  return done;
}

/** `change(game)` gives the changed game, or nothing. */
export function updateGame(change) {
  return update(({ game }) => {
    const next = change(game);
    return next && { game: next };
  });
}

/** Put `choose(game)` in the place of the game, which is set aside. */
export function replaceGame(choose) {
  return update(({ game, setAside }) => ({ game: choose(game), setAside: withGame(setAside, game), started: true }));
}

/** Bring back the latest game that was set aside `finished`, or not. Asking again goes through the others. */
export function returnToGame(finished) {
  return update(({ game, setAside }) => {
    const found = setAside.findLast((each) => each.finished === finished);
    const others = setAside.filter((each) => each !== found);
    const behind = game.played && game.finished === finished;
    return found && { game: found.with({ turnBegan: presentTime() }), setAside: behind ? [game, ...others] : withGame(others, game) };
  });
}

/** The games that each seat's player has won, of this one and its rematches. */
export function gamesWon({ game, winners }) {
  const won = Object.values(winners).filter(([series]) => series === game.series);
  return game.sides.map((side) => won.filter(([, player]) => player === side.player).length);
}

function withGame(setAside, game) {
  const games = game.played ? [...setAside, game] : setAside;
  return [false, true].flatMap((finished) => games.filter((each) => each.finished === finished).slice(-SET_ASIDE));
}

async function described(game) {
  if (game.position?.movers.length === game.shown) return game;
  const position = await ask("position", game.question);
  return game.with({ position, latest: game.atEnd ? { ...position, waves: [] } : game.latest });
}
