// Draws the positions that the server sends, and animates each move's waves of explosions.
import { $, element, sleep } from "./dom.js";
import { COLOURS, placeOf } from "./words.js";

const WAVE_MS = 260;
const STEPS = [[1, 0], [-1, 0], [0, 1], [0, -1]]; // [x, y] from a cell to each of its neighbours
const calm = matchMedia("(prefers-reduced-motion: reduce)");

export class Board {
  #cells = [];
  #cols = 0;

  /** When a cell is clicked, `onPlay` is called with the cell's number and the event. */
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
        onclick: (event) => this.onPlay(cell, event),
        onfocus: () => this.#cells.forEach((other, index) => (other.tabIndex = index === cell ? 0 : -1)),
      }),
    );
    $("board").style.setProperty("--rows", rows);
    $("board").style.setProperty("--cols", cols);
    $("board").replaceChildren(...this.#cells);
  }

  /** Draw a position. `last` is the last move's cell, and the `loaded` cells are one orb short of exploding. */
  draw({ orbs, owners, last, player = 0, loaded = [], exploding = [] }, playable = []) {
    $("board").style.setProperty("--mover", `var(--${COLOURS[player].toLowerCase()})`);
    this.#cells.forEach((node, cell) => {
      const flags = {
        cell: true,
        [`p${owners[cell]}`]: orbs[cell],
        last: cell === last,
        legal: playable.includes(cell),
        loaded: loaded.includes(cell),
        exploding: exploding.includes(cell),
      };
      node.className = Object.keys(flags).filter((name) => flags[name]).join(" ");
      delete node.dataset.label;
      const content = orbs[cell] ? `${orbs[cell]} ${COLOURS[owners[cell]].toLowerCase()}` : "empty";
      node.ariaLabel = `${placeOf(cell, this.#cols).replace("r", "R")}: ${content}`;
      node.ariaDescription = flags.legal ? "a legal move" : null;
      node.replaceChildren(element("span", { className: "orbs" }, ...cluster(orbs[cell])));
    });
  }

  /** Show a move's explosions, until `signal` is aborted. `onWave` is called with the board of each wave. */
  async animate({ waves, last }, speed, onWave, signal) {
    const duration = (WAVE_MS / speed) * Math.min(1, 12 / waves.length); // beyond 12 waves, each wave gets shorter
    for (const wave of waves.slice(0, -1)) {
      if (signal.aborted) return;
      onWave(wave);
      this.draw({ ...wave, last });
      if (!calm.matches) wave.exploding.forEach((cell) => this.#burst(cell, wave.orbs.length, duration));
      await sleep(duration);
    }
  }

  focus() {
    this.#cells.find((node) => node.tabIndex === 0).focus({ preventScroll: true });
    $("board").scrollIntoView({ block: "nearest" });
  }

  /** Mark a cell with "Hint", "Better" or "Played", until the next `draw` or the next mark of the same `kind`. */
  mark(cell, word) {
    const kind = word === "Played" ? "blamed" : "hinted";
    for (const marked of $("board").querySelectorAll(`.${kind}`)) {
      marked.classList.remove(kind);
      delete marked.firstChild.dataset.word;
    }
    this.#cells[cell].classList.add(kind);
    this.#cells[cell].firstChild.dataset.word = word;
  }

  /** Show the heat map, which colours and labels each move by its value to the analysing agent. */
  heat({ moves, scale, chosen, provenMove }) {
    $("board").dataset.scale = scale;
    this.#cells.forEach((node, cell) => {
      delete node.dataset.label;
      node.title = "";
      node.classList.toggle("chosen", cell === chosen);
      node.classList.toggle("proven", cell === provenMove);
    });
    for (const { move, heat, label } of moves) {
      this.#cells[move].dataset.label = label;
      this.#cells[move].title = label; // a small cell has no room for the label, so it is also a tooltip
      this.#cells[move].style.setProperty("--heat", heat);
    }
  }

  /** Fly an exploding cell's orbs outwards, to real neighbours first. An orb that leaves the board fades out. */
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
    const from = this.#cells.indexOf(document.activeElement);
    const leavesRow = Math.abs(step) === 1 && Math.floor((from + step) / this.#cols) !== Math.floor(from / this.#cols);
    if (!leavesRow) this.#cells[from + step]?.focus();
  }
}

/** The elements of a cell's orbs. A single orb is in the centre, and several are spaced evenly around a circle. */
function cluster(count) {
  return Array.from({ length: count }, (_, index) => {
    const angle = (2 * Math.PI * index) / count + (count === 2 ? Math.PI / 2 : 0);
    const spread = [0, 0, 58, 64][count] ?? 74;
    const orb = element("i", { className: "orb" });
    orb.style.setProperty("--x", `${spread * Math.sin(angle)}%`);
    orb.style.setProperty("--y", `${(count === 3 ? 12 : 0) - spread * Math.cos(angle)}%`);
    return orb;
  });
}
