// The heat map, the graph of the game and the solver's verdict.
import { ask } from "./api.js";
import { $, element } from "./dom.js";
import { agentOptions } from "./setup.js";

const [WIDTH, HEIGHT] = [300, 90];
let known = { rules: "", moves: [], points: [] };

async function offerAnalysts(rules) {
  const agents = await ask("agents", { rules });
  $("analyst").replaceChildren(element("option", { value: "" }, "best quick agent"), ...agentOptions(agents));
}

/** Fetch only the points that follow the last move which is still the same. */
async function points({ rules, moves: liveMoves }) {
  const moves = [...liveMoves];
  if (known.rules !== rules) {
    await offerAnalysts(rules);
    known = { rules, moves: [], points: [] };
  }
  const changed = moves.findIndex((move, ply) => move !== known.moves[ply]);
  const first = changed < 0 ? moves.length : changed;
  known = { rules, moves, points: [...known.points.slice(0, first), ...(await ask("graph", { rules, moves, first }))] };
  return known.points;
}

function drawGraph(chances, shown) {
  const x = (ply) => (WIDTH * ply) / Math.max(1, chances.length - 1);
  const line = chances.map((chance, ply) => `L${x(ply)},${HEIGHT * (1 - chance)}`).join("");
  $("graph-area").setAttribute("d", `M0,${HEIGHT}${line}H${WIDTH}V${HEIGHT}Z`);
  for (const end of ["x1", "x2"]) $("graph-now").setAttribute(end, x(shown));
}

/** `current` says whether the page still shows this position. */
export async function analyse(game, position, board, current) {
  $("verdict").textContent = "Thinking…";
  const chances = await points(game);
  if (!current()) return;
  drawGraph(chances, game.shown);
  if (position.winner !== null) {
    $("verdict").textContent = "The game is over.";
    return;
  }
  const { moves, proven } = await ask("analysis", { ...game.question, agent: $("analyst").value });
  if (!current()) return;
  board.heat(moves);
  $("verdict").textContent =
    proven === null ? "Not solved. The graph is an estimate." : `Proven win for ${game.sides[proven].name}.`;
}
