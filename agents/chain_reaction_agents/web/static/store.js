// The whole state of one browser tab. The screen, the count of games won and the results all follow from this state.
// It is kept in sessionStorage, so it survives a reload and each tab has its own.
// A change to a game takes effect only once the server has described the new position.
import { ask } from "./api.js";
import { presentTime } from "./clock.js";
import { Game } from "./game.js";
import { keepResult } from "./results.js";

const KEY = "chain-reaction-state-2";
const SET_ASIDE = 10; // the most unfinished games that are kept after being replaced, and the most finished games
const STALE_MS = 500; // a change that has waited this long is dropped: see `update`

/**
 * setAside: the games that were replaced by another game, with the latest last.
 * winners: maps a game's id to [the id of its series of rematches, the player who won it].
 * started: whether the user has chosen a game yet.
 * speed: each step up doubles the speed of animations and of automatic moves.
 * analyse: whether the analysis is shown. analyst: the agent that analyses, or "" for the best quick agent.
 */
export let state = { game: null, setAside: [], winners: {}, started: false, speed: 0, analyse: false, analyst: "" };
let queue = Promise.resolve();
let listener = () => {};

/** Load what was stored. From now on, `onChange` is called after each change, with the previous state. */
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
 * Change the game. `change(state)` returns a new `game` and any other fields, or a falsy value to change nothing.
 * The promise resolves to whether the state changed. Changes run one at a time. A change that has waited long for its
 * turn is dropped, since it was meant for what the page showed when it was asked for.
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

/** Like `update`, but `change(game)` returns only the changed game, or a falsy value to change nothing. */
export function updateGame(change) {
  return update(({ game }) => {
    const next = change(game);
    return next && { game: next };
  });
}

/** Replace the present game with `choose(game)`, and set the present game aside. */
export function replaceGame(choose) {
  return update(({ game, setAside }) => ({ game: choose(game), setAside: withGame(setAside, game), started: true }));
}

/**
 * Bring back the latest of the finished games that were set aside or, if `finished` is false, of the unfinished games.
 * A present game of the same kind goes to the start of the list, so that asking again goes through all the others.
 */
export function returnToGame(finished) {
  return update(({ game, setAside }) => {
    const found = setAside.findLast((each) => each.finished === finished);
    const others = setAside.filter((each) => each !== found);
    const behind = game.played && game.finished === finished;
    return found && { game: found.with({ turnBegan: presentTime() }), setAside: behind ? [game, ...others] : withGame(others, game) };
  });
}

/** How many games each player has won in this series of rematches, listed in the present order of turns. */
export function gamesWon({ game, winners }) {
  const won = Object.values(winners).filter(([series]) => series === game.series);
  return game.sides.map((side) => won.filter(([, player]) => player === side.player).length);
}

/** Add `game` to the games set aside, if it was played, and keep only the latest of each kind. */
function withGame(setAside, game) {
  const games = game.played ? [...setAside, game] : setAside;
  return [false, true].flatMap((finished) => games.filter((each) => each.finished === finished).slice(-SET_ASIDE));
}

/** The game with the server's description of the position on show. It is fetched only if the game lacks it. */
async function described(game) {
  if (game.position?.movers.length === game.shown) return game;
  const position = await ask("position", game.question);
  return game.with({ position, latest: game.atEnd ? { ...position, waves: [] } : game.latest });
}
