// Turns the user's actions into changes of the game, and keeps the page in step with it.
import { analyse } from "./analysis.js";
import { ask } from "./api.js";
import { Board } from "./board.js";
import { $, download, element, sleep } from "./dom.js";
import { Game } from "./game.js";
import { showCounts, showError, showPanel } from "./panel.js";
import { addResult, showResults } from "./results.js";
import { chooseGame } from "./setup.js";

const PAUSE_MS = 450;
const board = new Board(playCell);
let game;
let records = [];
let playable = []; // empty from a click until the next position is on show, so a second click does nothing
let turnBegan = 0;
let showing = 0; // counts calls of `show`: work begun for an earlier one drops its result

const speed = () => 2 ** $("speed").value;

/** Bring the page up to the game, then let it go on by itself if it should. */
async function show({ animate = false, step = false } = {}) {
  const mine = ++showing;
  const current = () => mine === showing;
  playable = [];
  game.save();
  const position = await ask("position", game.question);
  if (!current()) return;
  board.resize(game.rows, game.cols);
  if (animate) await board.animate(position, speed(), (orbs) => current() && (showCounts(orbs), true));
  if (!current()) return;

  const open = position.winner === null;
  if (!open && game.live && !game.counted) countResult(position.winner);
  playable = game.live && !game.mover.agent ? position.legal : [];
  turnBegan = performance.now();
  board.draw(position, playable);
  showPanel(game, position);
  if ($("analyse").checked) {
    game.assisted ||= open && game.live;
    game.save();
    analyse(game, position, board, current).catch(showError);
  }
  if (open && (step || !game.paused)) await goOn(current, step ? 0 : PAUSE_MS / speed());
}

async function goOn(current, pause) {
  const agentsTurn = game.live && game.mover.agent;
  if (!agentsTurn && game.shown === game.moves.length) return;
  const [answer] = await Promise.all([agentsTurn && ask("move", { ...game.question, agent: game.mover.agent }), sleep(pause)]);
  if (!current()) return;
  if (answer) game.play(answer.move, answer.seconds);
  else game.shown += 1;
  show({ animate: true }).catch(showError);
}

function countResult(winner) {
  game.counted = true;
  game.wins[winner] += 1;
  game.save();
  if (game.people === 1) addResult(game, winner);
}

function playCell(cell) {
  if (!playable.includes(cell)) return;
  game.play(cell, (performance.now() - turnBegan) / 1000);
  showError(null);
  show({ animate: true }).catch(showError);
}

function goTo(ply) {
  const animate = ply === game.shown + 1;
  game.shown = Math.max(0, Math.min(ply, game.moves.length));
  game.paused = !game.live || !game.people;
  return show({ animate });
}

function start(next) {
  game = next;
  $("record-games").hidden = !game.replay || records.length < 2;
  return show();
}

async function setUp(moves) {
  const from = game.replay ? { ...game, sides: [{ agent: "" }, {}] } : game;
  const chosen = await chooseGame(from, { fixedRules: Boolean(moves), onError: showError });
  if (chosen) await start(new Game({ ...chosen, moves, assisted: Boolean(moves?.length) }));
}

async function hint() {
  const mine = showing;
  game.assisted = true;
  game.save();
  const { move, proven } = await ask("hint", game.question);
  if (mine !== showing) return;
  board.hint(move);
  const place = `row ${Math.floor(move / game.cols) + 1}, column ${(move % game.cols) + 1}`;
  $("status").textContent = `Try ${place}${proven ? ": a proven win" : ""}`;
}

async function openRecord({ target }) {
  const [file] = target.files;
  if (!file) return;
  const { games, warnings } = await ask("games", file).finally(() => (target.value = ""));
  records = games;
  $("record-game").replaceChildren();
  records.forEach(({ agents, winner, result }, index) => {
    const ending = winner === null ? result : ["1-0", "0-1"][winner];
    $("record-game").append(element("option", {}, `${index + 1}. ${agents.join(" v ")}, ${ending}`));
  });
  await start(Game.fromRecord(records[0]));
  if (warnings.length) showError(new Error(warnings[0]));
}

async function saveRecord() {
  const { rules, moves, seconds, sides } = game;
  const names = sides.map((side) => side.name);
  const line = game.replay ? JSON.stringify(game.record) : await ask("record", { rules, moves, seconds, names });
  download("chain-reaction.jsonl", `${line}\n`);
}

function on(id, type, action) {
  $(id).addEventListener(type, async (event) => {
    showError(null);
    try {
      await action(event);
    } catch (error) {
      showError(error);
    }
  });
}

on("new-game", "click", () => setUp());
on("play-on", "click", () => setUp(game.question.moves));
on("rematch", "click", () => start(game.rematch()));
on("undo", "click", () => game.undoTarget >= 0 && (game.undo(), show()));
on("retry", "click", () => show());
on("hint", "click", hint);
on("pause", "click", () => ((game.paused = !game.paused), show()));
on("step", "click", () => ((game.paused = true), show({ step: true })));
on("back", "click", () => goTo(game.shown - 1));
on("forward", "click", () => goTo(game.shown + 1));
on("timeline", "input", ({ target }) => goTo(+target.value));
on("graph", "click", ({ offsetX }) => goTo(Math.round((offsetX / $("graph").clientWidth) * game.moves.length)));
on("analyse", "change", ({ target }) => (($("analysis").hidden = !target.checked), show()));
on("analyst", "change", () => show());
on("open-record", "click", () => $("record-file").click());
on("record-file", "change", openRecord);
on("record-game", "change", ({ target }) => start(Game.fromRecord(records[target.selectedIndex])));
on("download", "click", saveRecord);

async function begin() {
  showResults();
  $("analysis").hidden = !$("analyse").checked;
  const restored = Game.restore();
  if (restored) return start(restored);
  const people = ["Blue", "Orange"].map((name) => ({ name, agent: "" }));
  await start(new Game({ ...(await ask("defaults")), sides: people }));
  const chosen = await chooseGame({ ...game, sides: [{ agent: "" }, {}] }, { onError: showError });
  if (chosen) await start(new Game(chosen));
}

begin().catch(showError);
