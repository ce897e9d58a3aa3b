// The graph of who is ahead through a game. Its points belong to one game and to the one agent that analyses it. They
// are drawn as they arrive from the server. A seat is a player's place in the order of turns, counted from 0.
import { ask } from "./api.js";
import { $ } from "./dom.js";

const [WIDTH, HEIGHT] = [300, 90];
const LEGENDS = {
  own: "Each player's prospects, in their colour, move by move. A proven win fills the height.",
  evaluator: "This agent does not judge who is winning, so the best quick agent estimates the chances here.",
  orbs: "Each player's share of the orbs, in their colour, move by move.",
};

export class Graph {
  #moves = []; // the moves of the game that the points describe
  #shares = []; // the points: each seat's share before the first move, and after each move
  #of = ""; // what the shares measure, as a key of LEGENDS
  #winners = new Map(); // the winner of each position that the solver has proved, keyed by the moves that lead to it

  /** Record the proven winner of a game's position on show. A proof overrules the point, which is a quick estimate. */
  prove({ question }, winner) {
    this.#winners.set(`${question.moves}`, winner);
  }

  /** The points that still hold for this game. After an undo, they end at the first move that differs. */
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
      return winner === undefined ? point : [1 - winner, winner]; // the winner's share is 1, and the loser's is 0
    });
    const x = (ply) => (WIDTH * ply) / Math.max(1, game.moves.length);
    const end = this.isWhole(game) ? WIDTH : x(points.length - 1);
    // The areas are stacked. Each runs from the bottom up to the sum of the shares of this seat and the seats before
    // it, and the earlier seats are painted on top.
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
