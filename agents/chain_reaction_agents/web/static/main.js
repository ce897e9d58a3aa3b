// Turns the user's actions into changes of the state, and draws the page from that state.
// store.js holds the state, and `Game` in game.js explains a game's fields.
import { analysePosition, dropOldAnalysis, extendGraph, retryAnalysis } from "./analysis.js";
import { ask, server, untilSilence, watchServer } from "./api.js";
import { Board } from "./board.js";
import { $, download } from "./dom.js";
import { Game } from "./game.js";
import { rushed } from "./gestures.js";
import { chosenRecord, keepFilter, keepRecord, readRecord, showLibrary } from "./library.js";
import { showCounts, showNotice, showPanel, standingNotice, whyIllegal } from "./panel.js";
import { attempt, closeProblem, report, showProblems } from "./problems.js";
import { forgetResults, latestOf, sidesOf } from "./results.js";
import { showResults } from "./results-table.js";
import { markedMove, plyOfBlame, showsBlame } from "./review.js";
import { chooseGame, refreshSetup, usualSides } from "./setup.js";
import { replaceGame, restore, returnToGame, set, state, update, updateGame } from "./store.js";
import { goTo, plyAskedFor } from "./timeline.js";
import { forgetOthers, forgetRefusal, goOn } from "./turns.js";
import { placeOf } from "./words.js";

// A game's `counted` is set to this when the game continues one that already ended. It equals no real ending, so no
// new ending counts as a result.
const ENDED_BEFORE = "before";
const board = new Board((cell, click) => act(() => playCell(cell, click)));
let view = new AbortController(); // aborted when the position on show is replaced
let exploding = false; // whether a move's explosions are being animated
let greeted = false; // whether the page has had its one chance to open the "New game" dialog by itself

const samePosition = (a, b) => a?.id === b.id && a.position === b.position;

function openResult(result) {
  const reopened = () => Game.fromRecord(latestOf(result).record, { sides: sidesOf(result), counted: ENDED_BEFORE });
  return act(async () => (await replaceGame(reopened)) && board.focus());
}

function showControls() {
  if (!exploding) showResults(openResult);
  if (!state.game) return;
  showPanel(state, exploding);
  showLibrary(state.game);
}

/** Draw the state. If the game is exactly one move on from the state `before`, animate that move. */
async function show(before) {
  const { game } = state;
  document.body.classList.remove("loading");
  dropOldAnalysis(board);
  if (!samePosition(before?.game, game)) {
    view.abort();
    const { signal } = (view = new AbortController());
    forgetOthers(game);
    showNotice(standingNotice(game));
    board.resize(game.rows, game.cols);
    exploding = before?.game?.id === game.id && game.shown === before.game.shown + 1;
    showControls();
    attempt("graph", extendGraph).then(showControls);
    if (exploding) await board.animate(game.position, 2 ** state.speed, showCounts, signal);
    if (signal.aborted) return;
    exploding = false;
    board.draw(game.position, game.open && !game.mover.agent ? game.position.legal : []);
    showBlame(game);
  }
  catchUp();
  showControls();
}

/**
 * Start any work that the state calls for: the graph, the analysis and an agent's move.
 * This runs after each change and each successful check on the server, so running it twice must do no harm.
 */
function catchUp() {
  dropOldAnalysis(board); // the server may have been restarted
  attempt("graph", extendGraph).then(showControls);
  if (exploding) return;
  attempt("analysis", () => analysePosition(board)).then(showControls);
  attempt("agent", advance);
  if (state.analyse) markAssisted();
}

async function advance(how) {
  const going = goOn(how);
  showControls();
  await going.finally(showControls);
}

/** Called after each of the regular checks on the server. */
async function onBeat(restarted) {
  showProblems();
  const compiling = server.away ? "" : server.compiling;
  $("compiling").textContent = compiling ? `The server is ${compiling}` : "";
  if (server.away) return;
  if (restarted) forgetRefusal();
  if ($("setup").open) refreshSetup();
  if (state.game) catchUp();
  else await attempt("click", firstGame);
  if (state.game && !greeted) {
    greeted = true;
    if (!state.started && !state.game.moves.length) act(setUp);
  }
}

async function firstGame() {
  const { players, ...rules } = server.rules;
  const sides = await usualSides({ ...rules, sides: [...Array(players)] });
  await update(({ game }) => !game && { game: new Game({ ...rules, sides }) });
}

/** Carry out a user's action. Afterwards the controls show the state again, whether it worked or not. */
async function act(action) {
  report("click");
  await attempt("click", action);
  showControls();
}

/** Mark the game as played with help. Help is ignored in a replay, and once the game has an ending. */
const markAssisted = () => updateGame((game) => !game.assisted && !game.record && !game.ending && game.with({ assisted: true }));

function playCell(cell, click) {
  const { game } = state;
  // `detail` is 2 or more for a repeated click. Against an agent, a person may well tap one cell again and again.
  // Between people, a second click would play the other person's move, so it is ignored.
  if (exploding || rushed(click) || (click.detail > 1 && game.people > 1)) return;
  const legal = game.open && !game.mover.agent && game.position.legal.includes(cell);
  if (legal) return updateGame((now) => samePosition(now, game) && now.play(cell));
  if (click.detail < 2) showNotice(whyIllegal(game, cell));
}

/** Open the "New game" dialog. If `moves` is given, the new game plays on from those moves, under the same rules. */
async function setUp(moves) {
  const { game } = state;
  const sides = game.record && game.people === game.sides.length ? await usualSides(game) : game.sides;
  const counted = moves?.length && game.counted ? ENDED_BEFORE : null;
  const start = (chosen) => replaceGame(() => new Game({ ...chosen, moves, counted, assisted: Boolean(moves?.length) }));
  await chooseGame({ ...game, sides }, Boolean(moves), start);
  board.focus();
}

function showBlame(game) {
  if (!showsBlame(game)) return;
  const move = markedMove(game.blame);
  if (move) {
    board.mark(move.better, "Better");
    board.mark(move.played, "Played");
  }
  showNotice(standingNotice(game));
}

/** Go to the move that lost the game. */
async function review() {
  const { id, rules, moves, opening } = state.game;
  const blame = await ask("review", { rules, moves, first: opening });
  await updateGame((game) => game.id === id && game.moves === moves && game.goTo(plyOfBlame({ blame, opening })).with({ blame }));
  if (!exploding) showBlame(state.game);
  board.focus();
}

async function hint() {
  const { game } = state;
  const { move, proven } = await ask("hint", game.question, AbortSignal.any([view.signal, untilSilence()]));
  await markAssisted();
  if (!samePosition(state.game, game)) return;
  board.mark(move, "Hint");
  showNotice(`Try ${placeOf(move, game.cols)}${proven ? ": a proven win" : ""}`);
}

async function step() {
  await updateGame((game) => !game.paused && game.with({ paused: true }));
  await attempt("agent", () => advance({ once: true }));
}

function retry() {
  forgetRefusal();
  retryAnalysis();
  catchUp();
}

async function upload(file) {
  const record = await readRecord(file);
  if (await replaceGame(() => chosenRecord(0, record))) report("click", keepRecord(record));
}

/**
 * Run `action` on an event of a control, unless the control is disabled. The control's value is read at once and passed
 * to `action`, because redrawing the page from the state may put the old value back.
 */
const on = (id, type, action) =>
  $(id).addEventListener(type, (event) => {
    const { value, checked } = event.target;
    if (state.game && event.currentTarget.getAttribute("aria-disabled") !== "true") act(() => action({ value, checked }, event));
  });
/** Like `on`, for a button that starts or resumes play. A double click acts once, and the board gets the focus. */
const onResume = (id, action) =>
  on(id, "click", async (_, { detail }) => {
    if (detail < 2) await action();
    board.focus();
  });

on("new-game", "click", () => setUp());
on("play-on", "click", () => setUp(state.game.question.moves));
onResume("rematch", () => replaceGame((game) => game.rematch()));
onResume("return", () => returnToGame(false));
onResume("return-finished", () => returnToGame(true));
onResume("latest", () => goTo(Infinity));
onResume("retry", retry);
// The undo button keeps the focus, so that it can be pressed again.
on("undo", "click", (_, click) => rushed(click) || updateGame((game) => game.undoTarget >= 0 && game.undo()));
on("hint", "click", hint);
on("review", "click", review);
on("pause", "click", async (_, { detail }) => {
  if (detail < 2) await updateGame((game) => game.with({ paused: !game.paused }));
  if (!state.game.paused) board.focus();
});
on("step", "click", step);
on("back", "click", () => goTo(plyAskedFor(state.game) - 1));
on("forward", "click", async () => {
  await goTo(plyAskedFor(state.game) + 1);
  if (state.game.open) board.focus();
});
on("timeline", "input", ({ value }) => goTo(+value));
on("graph", "click", (_, { offsetX }) => goTo(Math.round((offsetX / $("graph").clientWidth) * state.game.moves.length)));
on("speed", "input", ({ value }) => set({ speed: +value }));
on("analyse", "change", ({ checked }) => set({ analyse: checked }));
on("analyst", "change", ({ value }, { target }) => set({ analyst: value, analystName: target.selectedOptions[0].dataset.name }));
on("open-record", "click", () => $("record-file").click());
on("record-file", "change", (_, { target }) => {
  const [file] = target.files;
  target.value = "";
  return file && upload(file);
});
on("record-filter", "change", keepFilter);
on("record-game", "change", ({ value }) => replaceGame(() => chosenRecord(+value)));
on("download", "click", (_, { detail }) => detail < 2 && download("chain-reaction.jsonl", `${JSON.stringify(state.game.toRecord())}\n`));
on("clear-results", "click", () => confirm("Forget all your results in this browser?") && forgetResults());
$("dismiss").onclick = closeProblem;
addEventListener("storage", showControls); // another tab has finished a game

restore(show);
if (state.game) show();
else showControls();
watchServer(onBeat);
