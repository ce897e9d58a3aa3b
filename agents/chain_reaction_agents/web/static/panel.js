// The scoreboard, the status line and which controls apply.
import { $ } from "./dom.js";

const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function showCounts(board) {
  [1, -1].forEach((sign, seat) => {
    const cells = board.filter((orbs) => orbs * sign > 0);
    const orbs = cells.reduce((sum, count) => sum + count * sign, 0);
    $(`side-${seat}`).querySelector(".counts").textContent = `${plural(orbs, "orb")}, ${plural(cells.length, "cell")}`;
  });
}

function status(game, { winner, player }) {
  const { name, agent } = game.sides[winner ?? player];
  if (winner !== null) return name === "You" ? "You win!" : `${name} wins`;
  if (!game.live) return game.shown === game.moves.length ? "The record ends here" : `${name} to move`;
  if (agent) return game.paused ? `Paused: ${name} to move` : `${name} is thinking…`;
  return name === "You" ? "Your move" : `${name} to move`;
}

export function showPanel(game, position) {
  const over = position.winner !== null;
  showCounts(position.board);
  game.sides.forEach((side, seat) => {
    Object.assign($(`side-${seat}`).querySelector(".name"), { textContent: side.name, title: side.name });
    $(`side-${seat}`).classList.toggle("to-move", seat === (position.winner ?? position.player));
  });
  $("games-won").textContent = game.replay ? "" : game.wins.join(" : ");
  $("status").textContent = status(game, position);
  $("ply").textContent = `${game.shown} of ${game.moves.length}`;
  Object.assign($("timeline"), { max: game.moves.length, value: game.shown });

  const watching = game.replay || !game.people;
  const ended = over || (game.replay && game.shown === game.moves.length);
  Object.assign($("pause"), { hidden: !watching, disabled: ended, textContent: game.paused ? "Play" : "Pause" });
  Object.assign($("step"), { hidden: !watching, disabled: ended });
  Object.assign($("undo"), { hidden: game.replay, disabled: !game.live || game.undoTarget < 0 });
  Object.assign($("hint"), { hidden: watching, disabled: over || !game.live || Boolean(game.mover.agent) });
  $("rematch").hidden = game.replay;
  $("rematch").classList.toggle("primary", over);
  $("back").disabled = game.shown === 0;
  $("forward").disabled = game.shown === game.moves.length;
  $("play-on").disabled = over;
}

export function showError(error) {
  $("error").hidden = !error;
  $("error-text").textContent = error?.message ?? "";
}
