// The graph of a game. Its points belong to one game and one analyst, and are drawn as they come.
import { ask } from "./api.js";
import { $ } from "./dom.js";

const [WIDTH, HEIGHT] = [300, 90];
const LEGENDS = {
  own: "Each player's prospects, in their colour, move by move. A proven win fills the height.",
  evaluator: "This agent does not judge who is winning, so these are the best quick agent's prospects, move by move.",
  orbs: "Each player's share of the orbs, in their colour, move by move.",
};

export class Graph {
  #moves = []; // that the points are of
  #shares = []; // of each seat, before the first move and after each
  #of = "";
  #winners = new Map(); // by the moves that lead to a position whose verdict was a proof

  /** The points are quick estimates, which the verdict on a position overrules. */
  prove({ question }, winner) {
    this.#winners.set(`${question.moves}`, winner);
  }

  /** Those that still hold. An undo ends them at the first move that differs. */
  #pointsFor({ moves }) {
    const changed = moves.findIndex((move, ply) => move !== this.#moves[ply]);
    return this.#shares.slice(0, 1 + (changed < 0 ? moves.length : changed));
  }

  isWhole(game) {
    return this.#pointsFor(game).length > game.moves.length;
  }

  /** Fetch the next few points. */
  async extend(game, agent, signal) {
    const { rules, moves } = game;
    const known = this.#pointsFor(game);
    const { of, shares } = await ask("graph", { rules, moves, first: known.length, agent }, signal);
    this.#moves = moves;
    this.#shares = [...known, ...shares];
    this.#of = of;
  }

  draw(game) {
    const points = this.#pointsFor(game).map((point, ply) => {
      const winner = this.#winners.get(`${game.moves.slice(0, ply)}`);
      return winner === undefined ? point : [1 - winner, winner];
    });
    const x = (ply) => (WIDTH * ply) / Math.max(1, game.moves.length);
    const end = this.isWhole(game) ? WIDTH : x(points.length - 1);
    const area = (seat) => {
      const y = (point) => HEIGHT * (1 - point.slice(0, seat + 1).reduce((sum, share) => sum + share));
      const line = points.map((point, ply) => `L${x(ply)},${y(point)}`).join("");
      const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
      path.setAttribute("d", `M0,${HEIGHT}${line}H${end}V${HEIGHT}Z`);
      path.setAttribute("class", `p${seat}`);
      return path;
    };
    const seats = points.length ? [...game.sides.keys()] : [];
    $("graph-areas").replaceChildren(...seats.map(area).reverse());
    for (const side of ["x1", "x2"]) $("graph-now").setAttribute(side, x(game.shown));
    $("graph-legend").textContent = LEGENDS[this.#of] ?? "";
  }
}
