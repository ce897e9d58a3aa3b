// Draws the positions and waves that the server sends.
import { $, element, sleep } from "./dom.js";

const WAVE_MS = 260;
const SIDES = ["blue", "orange"];
const STEPS = [[1, 0], [-1, 0], [0, 1], [0, -1]];
const calm = matchMedia("(prefers-reduced-motion: reduce)");

export class Board {
  #cells = [];
  #cols = 0;

  constructor(onPlay) {
    this.onPlay = onPlay;
    $("board").addEventListener("keydown", (event) => this.#moveFocus(event));
  }

  resize(rows, cols) {
    if (cols === this.#cols && rows * cols === this.#cells.length) return;
    this.#cols = cols;
    this.#cells = Array.from({ length: rows * cols }, (_, cell) =>
      element("button", {
        className: "cell",
        tabIndex: cell ? -1 : 0,
        onclick: (event) => event.detail < 2 && this.onPlay(cell), // not the second half of a double click
        onfocus: () => this.#cells.forEach((other, index) => (other.tabIndex = index === cell ? 0 : -1)),
      }),
    );
    $("board").style.setProperty("--rows", rows);
    $("board").style.setProperty("--cols", cols);
    $("board").replaceChildren(...this.#cells);
  }

  draw({ board, last, player = 0, loaded = [], exploding = [] }, playable = []) {
    $("board").style.setProperty("--mover", `var(--${SIDES[player]})`);
    this.#cells.forEach((node, cell) => {
      const count = Math.abs(board[cell]);
      const flags = {
        cell: true,
        p0: board[cell] > 0,
        p1: board[cell] < 0,
        last: cell === last,
        legal: playable.includes(cell),
        loaded: loaded.includes(cell),
        exploding: exploding.includes(cell),
      };
      node.className = Object.keys(flags).filter((name) => flags[name]).join(" ");
      delete node.dataset.label;
      const place = `Row ${Math.floor(cell / this.#cols) + 1}, column ${(cell % this.#cols) + 1}`;
      node.ariaLabel = `${place}: ${count ? `${count} ${SIDES[+flags.p1]}` : "empty"}`;
      node.ariaDisabled = !flags.legal;
      node.replaceChildren(element("span", { className: "orbs" }, ...orbs(count)));
    });
  }

  /** Show a move's explosions. `onWave` is told each board, and ends the show by returning false. */
  async animate({ waves, last }, speed, onWave) {
    const duration = (WAVE_MS / speed) * Math.min(1, 12 / waves.length);
    for (const wave of waves.slice(0, -1)) {
      if (!onWave(wave.board)) return;
      this.draw({ ...wave, last });
      if (!calm.matches) wave.exploding.forEach((cell) => this.#burst(cell, wave.board.length, duration));
      await sleep(duration);
    }
  }

  hint(cell) {
    this.#cells[cell].classList.add("hinted");
  }

  heat(moves) {
    for (const { move, heat, label } of moves) {
      this.#cells[move].dataset.label = label;
      this.#cells[move].style.setProperty("--heat", heat);
    }
  }

  #burst(cell, cells, duration) {
    const [row, col] = [Math.floor(cell / this.#cols), cell % this.#cols];
    const stays = ([x, y]) => col + x >= 0 && col + x < this.#cols && row + y >= 0 && (row + y) * this.#cols < cells;
    const steps = [...STEPS].sort((a, b) => stays(b) - stays(a));
    [...this.#cells[cell].querySelectorAll(".orb")].slice(0, 4).forEach((orb, index) => {
      const [x, y] = steps[index];
      const landed = { translate: `${x * 350}% ${y * 350}%`, opacity: +stays(steps[index]) };
      orb.animate([landed], { duration, easing: "cubic-bezier(.6, 0, .4, 1)", fill: "forwards" });
    });
  }

  #moveFocus(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -this.#cols, ArrowDown: this.#cols }[event.key];
    if (!step) return;
    event.preventDefault();
    this.#cells[this.#cells.indexOf(document.activeElement) + step]?.focus();
  }
}

function orbs(count) {
  return Array.from({ length: count }, (_, index) => {
    const angle = (2 * Math.PI * index) / count + (count === 2 ? Math.PI / 2 : 0);
    const spread = [0, 0, 58, 64][count] ?? 74;
    const orb = element("i", { className: "orb" });
    orb.style.setProperty("--x", `${spread * Math.sin(angle)}%`);
    orb.style.setProperty("--y", `${(count === 3 ? 12 : 0) - spread * Math.cos(angle)}%`);
    return orb;
  });
}
