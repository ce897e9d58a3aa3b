// The one state of a tab. The screen, the count, the results and what a reload finds all follow from it, and it
// changes only once the server has answered. It lives in sessionStorage, so another tab has its own.
import { ask } from "./api.js";
import { Game } from "./game.js";
import { syncResult } from "./results.js";

const KEY = "chain-reaction-state-2";
const SET_ASIDE = 10;

/** `setAside`: games under way that another took the place of, the latest last. `started`: one has been chosen. */
export let state = { game: null, setAside: [], started: false, speed: 0, analyse: false, analyst: "" };
let queue = Promise.resolve();
let listener = () => {};

/** Load what was stored. From now on `onChange` hears of each change, with the state before it. */
export function restore(onChange) {
  const stored = JSON.parse(sessionStorage.getItem(KEY));
  if (stored) state = { ...stored, game: new Game(stored.game), setAside: stored.setAside.map((game) => new Game(game)) };
  listener = onChange;
}

/** `change(state)` gives the fields to replace, or nothing. Changes run in turn, and one that fails does nothing. */
export function update(change) {
  const done = queue.then(async () => {
    const changes = change(state);
    if (!changes) return;
    const next = { ...state, ...changes };
    next.game = await described(next.game);
    sessionStorage.setItem(KEY, JSON.stringify(next));
    const before = state;
    state = next;
    if (before.game?.id === next.game.id && before.game.winner !== next.game.winner) syncResult(next.game);
    listener(before);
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

/** Put `choose(game)` in the place of the game, which is set aside if it is under way. */
export function replaceGame(choose) {
  return update(({ game, setAside }) => ({
    game: choose(game),
    setAside: game.underWay ? [...setAside, game].slice(-SET_ASIDE) : setAside,
    started: true,
  }));
}

export function returnToGame() {
  return update(({ game, setAside }) => setAside.length && {
    game: setAside.at(-1).with({ turnBegan: Date.now() }),
    setAside: [...(game.underWay ? [game] : []), ...setAside.slice(0, -1)],
  });
}

async function described(game) {
  if (game.position?.movers.length === game.shown) return game;
  const position = await ask("position", game.question);
  return game.with({ position, latest: game.atEnd ? { ...position, waves: [] } : game.latest });
}
