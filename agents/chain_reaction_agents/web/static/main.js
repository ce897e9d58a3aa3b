// Turns the user's actions into changes of the state, and draws the page from that.
import { analyse, stopAnalysis } from "./analysis.js";
import { ask } from "./api.js";
import { Board } from "./board.js";
import { $, download } from "./dom.js";
import { Game } from "./game.js";
import { chosenRecord, openRecord, showLibrary } from "./library.js";
import { showCounts, showNotice, showPanel, whyIllegal } from "./panel.js";
import { attempt, retry, showProblem } from "./problems.js";
import { clearResults, showResults } from "./results.js";
import { chooseGame } from "./setup.js";
import { replaceGame, restore, returnToGame, state, update, updateGame } from "./store.js";
import { forgetOthers, goOn } from "./turns.js";
import { placeOf } from "./words.js";

const board = new Board((cell, again) => attempt(() => playCell(cell, again)));
let view = new AbortController(); // aborted when the position on show is replaced
let exploding = false;

const samePosition = (a, b) => a?.id === b.id && a.position === b.position;

function showControls() {
  showPanel(state, exploding);
  showLibrary(state.game);
}

/** Draw the state, animating a single move on from `before`, and let the game go on if it should. */
async function show(before) {
  const { game } = state;
  if (!samePosition(before?.game, game)) {
    view.abort();
    const { signal } = (view = new AbortController());
    forgetOthers(game);
    stopAnalysis();
    showProblem(null);
    showNotice("");
    board.resize(game.rows, game.cols);
    exploding = before?.game?.id === game.id && game.shown === before.game.shown + 1;
    showControls();
    if (exploding) await board.animate(game.position, 2 ** state.speed, showCounts, signal);
    if (signal.aborted) return;
    exploding = false;
    board.draw(game.position, game.open && !game.mover.agent ? game.position.legal : []);
  }
  if (!exploding) {
    attempt(() => analyse(state, board));
    attempt(advance);
    if (state.analyse && state.game.open) markAssisted();
  }
  showControls();
}

async function advance(how) {
  const going = goOn(how);
  showControls();
  await going.finally(showControls);
}

const markAssisted = () => updateGame((game) => !game.assisted && game.with({ assisted: true }));

function playCell(cell, again) {
  const { game } = state;
  if (exploding) return;
  if (!game.open || game.mover.agent || !game.position.legal.includes(cell)) return again || showNotice(whyIllegal(game, cell));
  return updateGame((now) => samePosition(now, game) && now.play(cell));
}

async function setUp(moves) {
  const { game, started } = state;
  const sides = started && !game.record ? game.sides : game.sides.map((_, seat) => (seat ? {} : { agent: "" }));
  const chosen = await chooseGame({ ...game, sides }, Boolean(moves));
  if (!chosen) return;
  await attempt(() => replaceGame(() => new Game({ ...chosen, moves, assisted: Boolean(moves?.length) })));
  board.focus();
}

async function hint() {
  const { game } = state;
  const { move, proven } = await ask("hint", game.question, view.signal);
  await markAssisted();
  if (!samePosition(state.game, game)) return;
  board.hint(move);
  showNotice(`Try ${placeOf(move, game.cols)}${proven ? ": a proven win" : ""}`);
}

async function step() {
  await updateGame((game) => !game.paused && game.with({ paused: true }));
  await advance({ once: true });
}

async function upload(file) {
  const { first, warning } = await openRecord(file);
  await replaceGame(() => first);
  if (warning) showProblem(warning);
}

const goTo = (ply) => updateGame((game) => game.goTo(ply(game)));
/** `action` gets the control's value as it was, since the page is drawn from the state again if it fails. */
const on = (id, type, action) =>
  $(id).addEventListener(type, (event) => {
    const { value, checked } = event.target;
    attempt(() => action({ value, checked }, event)).then(() => state.game && showControls());
  });

on("new-game", "click", () => setUp());
on("play-on", "click", () => setUp(state.game.question.moves));
on("rematch", "click", (_, { detail }) => detail < 2 && replaceGame((game) => game.rematch()));
on("return", "click", (_, { detail }) => detail < 2 && returnToGame());
on("undo", "click", () => updateGame((game) => game.undoTarget >= 0 && game.undo()));
on("hint", "click", hint);
on("pause", "click", () => updateGame((game) => game.with({ paused: !game.paused })));
on("step", "click", step);
on("back", "click", () => goTo((game) => game.shown - 1));
on("forward", "click", () => goTo((game) => game.shown + 1));
on("latest", "click", () => goTo(() => Infinity));
on("timeline", "input", ({ value }) => goTo(() => +value));
on("graph", "click", (_, { offsetX }) => goTo(({ moves }) => Math.round((offsetX / $("graph").clientWidth) * moves.length)));
on("speed", "input", ({ value }) => update(() => ({ speed: +value })));
on("analyse", "change", ({ checked }) => update(() => ({ analyse: checked })));
on("analyst", "change", ({ value }) => update(() => ({ analyst: value })));
on("open-record", "click", () => $("record-file").click());
on("record-file", "change", (_, { target }) => {
  const [file] = target.files;
  target.value = "";
  if (file) attempt(() => upload(file));
});
on("record-filter", "change", () => {});
on("record-game", "change", ({ value }) => replaceGame(() => chosenRecord(+value)));
on("download", "click", () => download("chain-reaction.jsonl", `${JSON.stringify(state.game.toRecord())}\n`));
on("clear-results", "click", clearResults);
$("retry").onclick = retry;
$("dismiss").onclick = () => showProblem(null);

attempt(async () => {
  showResults();
  restore(show);
  if (state.game) await show();
  else {
    const { players, ...rules } = await ask("defaults");
    await update(() => ({ game: new Game({ ...rules, sides: Array(players).fill({ agent: "", wins: 0 }) }) }));
  }
  if (!state.started && !state.game.moves.length) await setUp();
});
