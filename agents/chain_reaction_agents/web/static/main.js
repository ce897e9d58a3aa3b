// Turns the user's actions into changes of the state, and draws the page from that.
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

const ENDED_BEFORE = "before"; // as a game's `counted`: no ending of it counts
const board = new Board((cell, click) => act(() => playCell(cell, click)));
let view = new AbortController(); // aborted when the position on show is replaced
let exploding = false;
let greeted = false;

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

/** Draw the state, animating a single move on from `before`. */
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

/** Do whatever the state says is owed. It runs after each change and each sign of the server, and may run twice. */
function catchUp() {
  dropOldAnalysis(board); // the server may be another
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

/** Help counts for as long as a person is playing. */
const markAssisted = () => updateGame((game) => !game.assisted && !game.record && !game.ending && game.with({ assisted: true }));

function playCell(cell, click) {
  const { game } = state;
  // Against an agent one cell may be tapped again and again. Between people, a second click would play for the other.
  if (exploding || rushed(click) || (click.detail > 1 && game.people > 1)) return;
  const legal = game.open && !game.mover.agent && game.position.legal.includes(cell);
  if (legal) return updateGame((now) => samePosition(now, game) && now.play(cell));
  if (click.detail < 2) showNotice(whyIllegal(game, cell));
}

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

/** `action` gets the control's value as it was, since the page is drawn from the state again if it fails. */
const on = (id, type, action) =>
  $(id).addEventListener(type, (event) => {
    const { value, checked } = event.target;
    if (state.game && event.currentTarget.getAttribute("aria-disabled") !== "true") act(() => action({ value, checked }, event));
  });
/** For a button that starts or resumes play. A double click is one, and the focus goes to the board. */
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
// It keeps the focus, so that it can be pressed again.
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
