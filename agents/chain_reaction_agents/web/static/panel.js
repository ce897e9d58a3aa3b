// Draws the scoreboard and the status line, and shows or enables the controls that apply.
// `Game` in game.js explains a game's fields. Here a `party` is a game of three or more players.
import { analysisRefused } from "./analysis.js";
import { server } from "./api.js";
import { $, element } from "./dom.js";
import { places } from "./game.js";
import { describeBlame, showsBlame } from "./review.js";
import { gamesWon } from "./store.js";
import { plyAskedFor } from "./timeline.js";
import { thinking } from "./turns.js";
import { COLOURS, PLACES, plural, withColour } from "./words.js";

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

/** The notice for the position on show. It stands until a click replaces it with another notice. */
export function standingNotice(game) {
  if (showsBlame(game)) return describeBlame(game);
  if (game.freshRematch) return `New colours: ${game.sides.map((_, seat) => withColour(game, seat)).join(", then ")}.`;
  if (game.counted && !game.counts && !game.record) return "This game was counted as it first ended, so no other ending counts.";
  return "";
}

/** The text for a game that has ended, or whose only person is out. Otherwise "". */
function ending(game) {
  const { winner, outAt } = game.position;
  const ranks = places(outAt);
  // The seat of the only person who plays, or -1 if there is no such person.
  const you = game.people === 1 && !game.record ? game.sides.findIndex((side) => !side.agent) : -1;
  if (winner === null) return outAt[you] ? `You are out, ${PLACES[ranks[you]]} as ${COLOURS[you]}` : "";
  const others = [...ranks.keys()].filter((seat) => ranks[seat]).sort((a, b) => ranks[a] - ranks[b]);
  // With many agents, their names would not fit. The scoreboard has them.
  const loser = (seat) => (game.sides[seat].agent && ranks.length > 4 ? COLOURS[seat] : withColour(game, seat));
  const order = ranks.length > 2 ? ` · ${others.map((seat) => `${loser(seat)} ${PLACES[ranks[seat]]}`).join(", ")}` : "";
  if (winner === you) return `You won, as ${COLOURS[you]}!${order}`;
  return `${you < 0 ? "" : "You lost: "}${withColour(game, winner)} ${game.name(winner) === "You" ? "won" : "wins"}${order}`;
}

function status(game) {
  const who = withColour(game, game.position.player);
  if (game.record?.fault && game.atEnd) return `${who} forfeits: ${game.record.fault}`;
  if (game.record) return game.atEnd ? "The record ends here" : `${who} to move`;
  if (!game.atEnd) return `Looking back, at move ${game.shown} of ${game.moves.length}`;
  if (!game.mover.agent) return game.name(game.position.player) === "You" ? "Your move" : `${who} to move`;
  if (thinking(game) === "thinking") return `${who} is thinking…`;
  if (thinking(game)) return `${who} has not moved`;
  return `${game.paused ? "Paused: " : ""}${who} to move`;
}

/**
 * The label of a move that was given, and not chosen. In a match between agents, such moves come from a book of
 * openings. Only a match's record has fingerprints (hashes of its agents), so they show that the game is from a match.
 */
const givenMove = ({ record }) => (record?.fingerprints.some(Boolean) ? "Book move" : "Given move");

/** Draw the panel. While the last move is `exploding` on the board, the panel does not yet give away its outcome. */
export function showPanel(state, exploding) {
  const { game, setAside, speed, analyse } = state;
  const end = exploding || !game.atEnd ? "" : ending(game);
  const uncounted = end && game.ending && !game.counts ? "not counted" : "";
  const next = end && !game.open ? "" : status(game);
  const text = [end, uncounted, next].filter(Boolean).join(" · ");
  if (!exploding) showSides(game, gamesWon(state));
  // The status is written only when it changes, or a screen reader would say it again and again.
  if ($("status").textContent !== (exploding ? "" : text)) $("status").textContent = exploding ? "" : text;
  $("status").className = end ? `ended p${game.position.winner ?? game.sides.findIndex((side) => !side.agent)}` : "";
  const surplus = game.surplus === "lost" ? " An exploding cell loses any extra orbs." : "";
  $("rules").textContent = (server.variants?.[game.variant].how_to_play ?? "") + surplus;
  $("ply").textContent = `${game.shown} of ${game.moves.length}`;
  $("given").textContent = game.shown && game.shown <= game.opening ? givenMove(game) : "";
  set("timeline", { max: game.moves.length, value: plyAskedFor(game) });
  $("timeline").parentNode.style.setProperty("--given", game.opening / Math.max(1, game.moves.length));
  set("speed", { value: speed });
  set("analyse", { checked: analyse });
  set("analysis", { hidden: !analyse });

  showButtons(game, exploding);
  set("latest", { hidden: Boolean(game.record) || game.atEnd });
  set("retry", { hidden: thinking(game) !== "refused" && !analysisRefused() });
  set("return", { hidden: !setAside.some((each) => !each.finished) });
  set("return-finished", { hidden: !setAside.some((each) => each.finished) });
  enable("back", game.shown > 0);
  enable("forward", !game.atEnd);
  enable("play-on", exploding || game.position.winner === null);
}

/** This uses `aria-disabled`, because a button with the `disabled` attribute would lose the keyboard's focus. */
const enable = (id, enabled) => $(id).setAttribute("aria-disabled", !enabled);

/** A button that this game may need keeps its space while invisible, so that no button moves under the pointer. */
function place(id, everNeeded, neededNow = true) {
  $(id).hidden = !everNeeded;
  $(id).classList.toggle("vacant", !neededNow);
}

function showButtons(game, exploding) {
  const played = !game.record;
  const party = game.sides.length > 2;
  const mayBeWatched = !played || !game.people || (party && game.people < game.sides.length);
  place("undo", played);
  place("hint", played && game.people > 0, !game.watching);
  place("pause", mayBeWatched, game.watching);
  place("step", mayBeWatched, game.watching);
  place("rematch", played);
  place("review", !party, game.reviewable && !exploding);

  const ended = game.atEnd && !game.open;
  enable("undo", game.undoTarget >= 0);
  enable("hint", !exploding && game.open && !game.mover.agent);
  enable("pause", !ended);
  enable("step", !ended);
  $("pause").textContent = game.paused ? "Play" : "Pause";
  $("rematch").classList.toggle("primary", game.atEnd && game.finished && !exploding);
}
