// The heat map, the graph of the game and the solver's verdict.
import { agentsFor, ask, server } from "./api.js";
import { $, element } from "./dom.js";
import { report } from "./problems.js";
import { agentOptions } from "./setup.js";

const [WIDTH, HEIGHT] = [300, 90];
const PLIES_AT_ONCE = 40; // so that no request outlasts the server's limit
const HEAT_LEGENDS = {
  prospects: "A move's prospects, from lost to won. The ring marks the agent's own choice.",
  preference: "How much the agent prefers a move, which says nothing of who is winning. The ring marks its choice.",
};
const GRAPH_LEGENDS = {
  own: "Each player's prospects, in their colour, move by move. A proven win fills the height.",
  evaluator: "This agent does not judge who is winning, so these are the best quick agent's prospects, move by move.",
  orbs: "Each player's share of the orbs, in their colour, move by move.",
};
let analysts = null;
let known = { about: "", moves: [], shares: [] };
let work = { about: "", stop: new AbortController() };

function offerAnalysts(agents) {
  if (analysts !== agents) $("analyst").replaceChildren(element("option", { value: "" }, "best quick agent"), ...agentOptions(agents));
  analysts = agents;
}

/** Fetch only the points that follow the last move which is still the same. */
async function fetchGraph({ rules, moves }, agent, signal) {
  const about = `${server.id} ${rules} ${agent}`;
  if (known.about !== about) known = { about, moves: [], shares: [] };
  const changed = moves.findIndex((move, ply) => move !== known.moves[ply]);
  known = { ...known, moves, shares: known.shares.slice(0, 1 + (changed < 0 ? moves.length : changed)) };
  while (known.shares.length <= moves.length) {
    const first = known.shares.length;
    const { of, shares } = await ask("graph", { rules, moves: moves.slice(0, first + PLIES_AT_ONCE), first, agent }, signal);
    known = { ...known, of, shares: [...known.shares, ...shares] };
  }
}

function drawGraph(shown) {
  const { shares, of } = known;
  const x = (ply) => (WIDTH * ply) / Math.max(1, shares.length - 1);
  const area = (seat) => {
    const y = (point) => HEIGHT * (1 - point.slice(0, seat + 1).reduce((sum, share) => sum + share));
    const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
    path.setAttribute("d", `M0,${HEIGHT}${shares.map((point, ply) => `L${x(ply)},${y(point)}`).join("")}H${WIDTH}V${HEIGHT}Z`);
    path.setAttribute("class", `p${seat}`);
    return path;
  };
  $("graph-areas").replaceChildren(...shares[0].map((_, seat) => area(seat)).reverse());
  for (const end of ["x1", "x2"]) $("graph-now").setAttribute(end, x(shown));
  $("graph-legend").textContent = GRAPH_LEGENDS[of];
}

async function run(game, analyst, board, signal) {
  const agents = await agentsFor(game.rules);
  signal.throwIfAborted();
  offerAnalysts(agents);
  const agent = ($("analyst").value = agents.some(({ id }) => id === analyst) ? analyst : "");
  const over = game.position.winner !== null;
  const seen = over ? { proven: null } : await ask("analysis", { ...game.question, agent }, signal);
  if (!over) {
    board.heat(seen);
    $("heat-scale").className = seen.scale;
    $("heat-legend").textContent = HEAT_LEGENDS[seen.scale];
  }
  await fetchGraph(game, agent, signal);
  // The verdict comes from a deeper solve than the graph's.
  if (seen.proven !== null) known.shares[game.shown] = [0, 1].map((seat) => +(seat === seen.proven));
  drawGraph(game.shown);
  if (over) return "The game is over.";
  return seen.proven === null ? "Not solved: these are estimates." : `Proven win for ${game.name(seen.proven)}.`;
}

/** Bring the analysis up to the state, unless it is there or on its way. */
export async function analyse({ game, analyse: wanted, analyst }, board) {
  const about = wanted ? `${server.id} ${game.id} ${game.shown} ${game.moves} ${analyst}` : "";
  if (about === work.about) return;
  work.stop.abort();
  const own = (work = { about, stop: new AbortController() });
  board.heat({ moves: [] });
  report("analysis");
  if (!wanted) return;
  $("verdict").textContent = "Thinking…";
  try {
    $("verdict").textContent = await run(game, analyst, board, own.stop.signal);
  } catch (error) {
    if (own.stop.signal.aborted) return;
    own.refused = error.refused;
    if (!error.refused) own.about = "unanswered"; // so it is asked for again when the server is back
    $("verdict").textContent = error.refused ? "The analysis failed." : "Waiting for the server…";
    throw error;
  }
}

export const analysisRefused = () => Boolean(work.refused);

/** Drop the analysis of a position that is no longer on show. */
export function stopAnalysis() {
  work.stop.abort();
  work.about = "";
}
