// The scoreboard, the status line and which controls apply.
import { $, element } from "./dom.js";
import { places } from "./game.js";
import { thinking } from "./turns.js";
import { COLOURS, PLACES, plural, RULES } from "./words.js";

const set = (id, properties) => Object.assign($(id), properties);

export function showNotice(text) {
  $("notice").textContent = text;
}

export function whyIllegal(game, cell) {
  const { owners, player, winner } = game.position;
  if (game.record || !game.atEnd) return "To try another move here, press “Play on from here”.";
  if (winner !== null) return "The game is over.";
  if (game.mover.agent) return `It is ${game.name(player)}'s turn.`;
  if (owners[cell] >= 0) return `That cell is ${COLOURS[owners[cell]]}'s: choose an outlined one.`;
  return "After your first move, you can add only to your own cells.";
}

export function showCounts({ orbs, owners }) {
  document.querySelectorAll(".side:not(.out) .counts").forEach((node) => {
    const own = orbs.filter((_, cell) => owners[cell] === +node.dataset.seat);
    node.textContent = `${plural(own.reduce((sum, count) => sum + count, 0), "orb")}, ${plural(own.length, "cell")}`;
  });
}

function showSides(game) {
  const { outAt, winner, player } = game.position;
  const party = game.sides.length > 2;
  const sides = game.sides.map((_, seat) => {
    const name = game.name(seat);
    const out = party && outAt[seat] !== null;
    const counts = element("span", { className: "counts" }, out ? `Out: ${PLACES[places(outAt)[seat]]}` : "");
    counts.dataset.seat = seat;
    const label = party && game.count[seat] && !game.record ? `${name} (${game.count[seat]} won)` : name;
    const className = `side p${seat}${seat === (winner ?? player) ? " to-move" : ""}${out ? " out" : ""}`;
    const parts = [element("i", { className: "orb" }), element("b", { className: "name", title: label }, label), counts];
    return element("div", { id: `side-${seat}`, className }, ...parts);
  });
  const won = set("games-won", { hidden: party, textContent: game.record ? "" : game.count.join(" : ") });
  set("scoreboard", { className: party ? "party" : "" }).replaceChildren(sides[0], won, ...sides.slice(1));
  showCounts(game.position);
}

function finalOrder(game) {
  const ranks = places(game.position.outAt);
  const seats = [...ranks.keys()].filter((seat) => ranks[seat]).sort((a, b) => ranks[a] - ranks[b]);
  return seats.map((seat) => `${COLOURS[seat]} ${PLACES[ranks[seat]]}`).join(", ");
}

function status(game) {
  const { winner, player } = game.position;
  const name = game.name(winner ?? player);
  const who = game.sides.length > 2 && name !== COLOURS[winner ?? player] ? `${name} (${COLOURS[winner ?? player]})` : name;
  if (winner !== null) return (name === "You" ? "You win!" : `${who} wins`) + (game.sides.length > 2 ? ` · ${finalOrder(game)}` : "");
  if (game.record?.fault && game.atEnd) return `${who} forfeits: ${game.record.fault.slice(0, 80)}`;
  if (game.record) return game.atEnd ? "The record ends here" : `${who} to move`;
  if (!game.atEnd) return `Looking back, at move ${game.shown} of ${game.moves.length}`;
  if (!game.mover.agent) return name === "You" ? "Your move" : `${who} to move`;
  if (thinking(game) === "failed") return `${who} has not moved`;
  if (thinking(game)) return `${who} is thinking…`;
  return `${game.paused ? "Paused: " : ""}${who} to move`;
}

/** While the last move is `exploding`, its outcome is not yet told. */
export function showPanel({ game, setAside, speed, analyse }, exploding) {
  if (exploding) $("status").textContent = "";
  else {
    showSides(game);
    $("status").textContent = status(game);
  }
  $("rules").textContent = RULES[game.variant];
  $("ply").textContent = `${game.shown} of ${game.moves.length}`;
  $("given").textContent = game.shown && game.shown <= game.opening ? (game.record ? "Book move" : "Given move") : "";
  set("timeline", { max: game.moves.length, value: game.shown });
  $("timeline").parentNode.style.setProperty("--given", game.opening / Math.max(1, game.moves.length));
  set("speed", { value: speed });
  set("analyse", { checked: analyse });
  set("analysis", { hidden: !analyse });

  const ended = game.atEnd && !game.open;
  set("pause", { hidden: !game.watching, disabled: ended, textContent: game.paused ? "Play" : "Pause" });
  set("step", { hidden: !game.watching, disabled: ended });
  set("latest", { hidden: Boolean(game.record) || game.atEnd });
  set("undo", { hidden: Boolean(game.record), disabled: game.undoTarget < 0 });
  set("hint", { hidden: game.watching, disabled: exploding || !game.open || Boolean(game.mover.agent) });
  set("rematch", { hidden: Boolean(game.record), className: game.atEnd && game.winner !== null && !exploding ? "primary" : "" });
  set("return", { hidden: !setAside.length });
  set("back", { disabled: game.shown === 0 });
  set("forward", { disabled: game.atEnd });
  set("play-on", { disabled: game.position.winner !== null });
}
