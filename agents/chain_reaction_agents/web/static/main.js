// Turns the user's actions into changes of the state, and draws the page from that.
import { analyse, analysisRefused, stopAnalysis } from "./analysis.js";
import { ask, server, untilSilence, watchServer } from "./api.js";
import { Board } from "./board.js";
import { $, download } from "./dom.js";
import { Game } from "./game.js";
import { rushed } from "./gestures.js";
import { chosenRecord, keepRecord, readRecord, showLibrary } from "./library.js";
import { newSeats, showCounts, showNotice, showPanel, whyIllegal } from "./panel.js";
import { attempt, closeProblem, report, showProblems } from "./problems.js";
import { forgetResults } from "./results.js";
import { showResults } from "./results-table.js";
import { chooseGame, refreshSetup, usualSides } from "./setup.js";
import { replaceGame, restore, returnToGame, set, state, update, updateGame } from "./store.js";
import { forgetOthers, forgetRefusal, goOn } from "./turns.js";
import { placeOf } from "./words.js";

const ENDED_BEFORE = [-1]; // as a game's `counted`: no ending of it counts
const board = new Board((cell, click) => act(() => playCell(cell, click)));
let view = new AbortController(); // aborted when the position on show is replaced
let exploding = false;
let greeted = false;

const samePosition = (a, b) => a?.id === b.id && a.position === b.position;
const openResult = (record) =>
  act(async () => (await replaceGame(() => Game.fromRecord(record, { counted: ENDED_BEFORE }))) && board.focus());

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
  if (!samePosition(before?.game, game)) {
    view.abort();
    const { signal } = (view = new AbortController());
    forgetOthers(game);
    stopAnalysis();
    showNotice("");
    board.resize(game.rows, game.cols);
    exploding = before?.game?.id === game.id && game.shown === before.game.shown + 1;
    showControls();
    if (exploding) await board.animate(game.position, 2 ** state.speed, showCounts, signal);
    if (signal.aborted) return;
    exploding = false;
    board.draw(game.position, game.open && !game.mover.agent ? game.position.legal : []);
  }
  catchUp();
  showControls();
}

/** Do whatever the state says is owed. It runs after each change and each sign of the server, and may run twice. */
function catchUp() {
  if (exploding) return;
  attempt("analysis", () => analyse(state, board)).then(showControls);
  attempt("agent", advance);
  if (state.analyse && !state.game.record && !state.game.finished) markAssisted();
}

async function advance(how) {
  const going = goOn(how);
  showControls();
  await going.finally(showControls);
}

async function onBeat(restarted) {
  showProblems();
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

const markAssisted = () => updateGame((game) => !game.assisted && game.with({ assisted: true }));

function playCell(cell, click) {
  const { game } = state;
  // Against an agent one cell may be tapped again and again. Between people, a second click would play for the other.
  if (exploding || rushed(click) || (click.detail > 1 && game.people > 1)) return;
  if (!game.open || game.mover.agent || !game.position.legal.includes(cell)) return click.detail > 1 || showNotice(whyIllegal(game, cell));
  return updateGame((now) => samePosition(now, game) && now.play(cell));
}

async function setUp(moves) {
  const { game } = state;
  const sides = game.record ? await usualSides(game) : game.sides;
  const counted = moves?.length && game.counted ? ENDED_BEFORE : null;
  const start = (chosen) => replaceGame(() => new Game({ ...chosen, moves, counted, assisted: Boolean(moves?.length) }));
  await chooseGame({ ...game, sides }, Boolean(moves), start);
  board.focus();
}

async function rematch() {
  if (await replaceGame((game) => game.rematch())) showNotice(newSeats(state.game));
}

async function hint() {
  const { game } = state;
  const { move, proven } = await ask("hint", game.question, AbortSignal.any([view.signal, untilSilence()]));
  await markAssisted();
  if (!samePosition(state.game, game)) return;
  board.hint(move);
  showNotice(`Try ${placeOf(move, game.cols)}${proven ? ": a proven win" : ""}`);
}

async function step() {
  await updateGame((game) => !game.paused && game.with({ paused: true }));
  await attempt("agent", () => advance({ once: true }));
}

function retry() {
  forgetRefusal();
  if (analysisRefused()) stopAnalysis();
  catchUp();
}

async function upload(file) {
  const record = await readRecord(file);
  if (await replaceGame(() => chosenRecord(0, record))) report("click", keepRecord(record));
}

const goTo = (ply) => updateGame((game) => game.goTo(ply(game)));
/** `action` gets the control's value as it was, since the page is drawn from the state again if it fails. */
const on = (id, type, action) =>
  $(id).addEventListener(type, (event) => {
    const { value, checked } = event.target;
    if (state.game) act(() => action({ value, checked }, event));
  });
/** For a button that starts or resumes play. A double click is one, and the focus goes to the board. */
const onResume = (id, action) =>
  on(id, "click", async (_, { detail }) => {
    if (detail < 2) await action();
    board.focus();
  });

on("new-game", "click", () => setUp());
on("play-on", "click", () => setUp(state.game.question.moves));
onResume("rematch", rematch);
onResume("return", () => returnToGame(false));
onResume("return-finished", () => returnToGame(true));
onResume("undo", () => updateGame((game) => game.undoTarget >= 0 && game.undo()));
onResume("latest", () => goTo(() => Infinity));
onResume("retry", retry);
on("hint", "click", hint);
on("pause", "click", async (_, { detail }) => {
  if (detail < 2) await updateGame((game) => game.with({ paused: !game.paused }));
  if (!state.game.paused) board.focus();
});
on("step", "click", step);
on("back", "click", () => goTo((game) => game.shown - 1));
on("forward", "click", async () => (await goTo((game) => game.shown + 1)) && state.game.open && board.focus());
on("timeline", "input", ({ value }) => goTo(() => +value));
on("graph", "click", (_, { offsetX }) => goTo(({ moves }) => Math.round((offsetX / $("graph").clientWidth) * moves.length)));
on("speed", "input", ({ value }) => set({ speed: +value }));
on("analyse", "change", ({ checked }) => set({ analyse: checked }));
on("analyst", "change", ({ value }) => set({ analyst: value }));
on("open-record", "click", () => $("record-file").click());
on("record-file", "change", (_, { target }) => {
  const [file] = target.files;
  target.value = "";
  return file && upload(file);
});
on("record-filter", "change", () => {});
on("record-game", "change", ({ value }) => replaceGame(() => chosenRecord(+value)));
on("download", "click", (_, { detail }) => detail < 2 && download("chain-reaction.jsonl", `${JSON.stringify(state.game.toRecord())}\n`));
on("clear-results", "click", () => confirm("Forget all your results in this browser?") && forgetResults());
$("dismiss").onclick = closeProblem;
addEventListener("storage", showControls); // another tab has finished a game

restore(show);
if (state.game) show();
else showControls();
watchServer(onBeat);
