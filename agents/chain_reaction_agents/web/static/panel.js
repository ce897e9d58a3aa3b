// The scoreboard, the status line and which controls apply.
import { analysisRefused } from "./analysis.js";
import { server } from "./api.js";
import { $, element } from "./dom.js";
import { places } from "./game.js";
import { gamesWon } from "./store.js";
import { thinking } from "./turns.js";
import { COLOURS, PLACES, plural } from "./words.js";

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

function showSides(game, won) {
  const { outAt, winner, player } = game.position;
  const party = game.sides.length > 2;
  const sides = game.sides.map(({ agent }, seat) => {
    const name = game.name(seat);
    const out = party && outAt[seat] !== null;
    const counts = element("span", { className: "counts" }, out ? `Out: ${PLACES[places(outAt)[seat]]}` : "");
    counts.dataset.seat = seat;
    const label = party && won[seat] ? `${name} (${won[seat]} won)` : name;
    const spec = element("span", { className: "spec" }, agent === name ? "" : agent);
    const className = `side p${seat}${seat === (winner ?? player) ? " to-move" : ""}${out ? " out" : ""}`;
    const parts = [element("i", { className: "orb" }), element("b", { className: "name" }, label), spec, counts];
    return element("div", { id: `side-${seat}`, className }, ...parts);
  });
  const score = set("games-won", { hidden: party, textContent: game.record ? "" : won.join(" : ") });
  set("scoreboard", { className: party ? "party" : "" }).replaceChildren(sides[0], score, ...sides.slice(1));
  showCounts(game.position);
}

const withColour = (game, seat) => `${game.name(seat)} (${COLOURS[seat]})`;

/** Who has which colour, once a rematch has moved them. */
export const newSeats = (game) => `New colours: ${game.sides.map((_, seat) => withColour(game, seat)).join(", then ")}.`;

/** What is said once the game has ended, or has for its only person. Otherwise nothing. */
function ending(game) {
  const { winner, outAt } = game.position;
  const ranks = places(outAt);
  const you = game.people === 1 && !game.record ? game.sides.findIndex((side) => !side.agent) : -1;
  if (winner === null) return outAt[you] ? `You are out, ${PLACES[ranks[you]]} as ${COLOURS[you]}` : "";
  const others = [...ranks.keys()].filter((seat) => ranks[seat]).sort((a, b) => ranks[a] - ranks[b]);
  const order = ranks.length > 2 ? ` · ${others.map((seat) => `${COLOURS[seat]} ${PLACES[ranks[seat]]}`).join(", ")}` : "";
  if (winner === you) return `You won, as ${COLOURS[you]}!${order}`;
  return `${you < 0 ? "" : "You lost: "}${withColour(game, winner)} ${game.name(winner) === "You" ? "won" : "wins"}${order}`;
}

function status(game) {
  const who = withColour(game, game.position.player);
  if (game.record?.fault && game.atEnd) return `${who} forfeits: ${game.record.fault.slice(0, 80)}`;
  if (game.record) return game.atEnd ? "The record ends here" : `${who} to move`;
  if (!game.atEnd) return `Looking back, at move ${game.shown} of ${game.moves.length}`;
  if (!game.mover.agent) return game.name(game.position.player) === "You" ? "Your move" : `${who} to move`;
  if (thinking(game) === "thinking") return `${who} is thinking…`;
  if (thinking(game)) return `${who} has not moved`;
  return `${game.paused ? "Paused: " : ""}${who} to move`;
}

/** While the last move is `exploding`, its outcome is not yet told. */
export function showPanel(state, exploding) {
  const { game, setAside, speed, analyse } = state;
  const end = exploding || !game.atEnd ? "" : ending(game);
  const text = end && !game.open ? end : [end, status(game)].filter(Boolean).join(" · ");
  if (!exploding) showSides(game, gamesWon(state));
  // Only a change is written, or a screen reader would say it again and again.
  if ($("status").textContent !== (exploding ? "" : text)) $("status").textContent = exploding ? "" : text;
  $("status").className = end ? `ended p${game.position.winner ?? game.sides.findIndex((side) => !side.agent)}` : "";
  $("rules").textContent = server.variants?.[game.variant].how_to_play ?? "";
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
  set("retry", { hidden: thinking(game) !== "refused" && !analysisRefused() });
  set("return", { hidden: !setAside.some((each) => !each.finished) });
  set("return-finished", { hidden: !setAside.some((each) => each.finished) });
  set("back", { disabled: game.shown === 0 });
  set("forward", { disabled: game.atEnd });
  set("play-on", { disabled: !exploding && game.position.winner !== null });
}
