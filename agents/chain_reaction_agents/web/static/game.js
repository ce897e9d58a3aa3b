// One tab's game. It lives in sessionStorage, so a reload keeps it and another tab has its own.
const KEY = "chain-reaction-game-1";

export class Game {
  /** `sides` are two of {name, agent}, where no agent means a person. `wins` go with them. */
  constructor({ variant, rows, cols, sides, moves = [], ...rest }) {
    const defaults = { shown: moves.length, seconds: [0, 0], wins: [0, 0], counted: false, paused: false };
    // `replay`: a record, which nobody plays. `assisted`: undo, hints or analysis were used.
    Object.assign(this, { variant, rows, cols, sides, moves, replay: false, assisted: false }, defaults, rest);
  }

  static restore() {
    const stored = sessionStorage.getItem(KEY);
    return stored && new Game(JSON.parse(stored));
  }

  static fromRecord(record) {
    const { rules, agents, moves } = record;
    const [variant, rows, cols] = rules.match(/(\w+)-(\d+)x(\d+)/).slice(1);
    const sides = agents.map((name) => ({ name, agent: "" }));
    return new Game({ variant, rows: +rows, cols: +cols, sides, moves, record, shown: 0, replay: true, paused: true });
  }

  save() {
    sessionStorage.setItem(KEY, JSON.stringify(this));
  }

  get rules() {
    return `${this.variant}-${this.rows}x${this.cols}`;
  }

  /** What the server needs to know about the position on show. */
  get question() {
    return { rules: this.rules, moves: this.moves.slice(0, this.shown) };
  }

  get live() {
    return !this.replay && this.shown === this.moves.length;
  }

  get mover() {
    return this.sides[this.shown % 2];
  }

  get people() {
    return this.sides.filter((side) => !side.agent).length;
  }

  /** The last ply at which a person was to move, or -1. */
  get undoTarget() {
    return this.moves.findLastIndex((_, ply) => !this.people || !this.sides[ply % 2].agent);
  }

  play(move, seconds) {
    this.seconds[this.shown % 2] += seconds;
    this.shown = this.moves.push(move);
  }

  undo() {
    this.shown = this.moves.length = this.undoTarget;
    this.assisted = true;
    this.paused = !this.people;
  }

  rematch() {
    const { variant, rows, cols } = this;
    return new Game({ variant, rows, cols, sides: this.sides.toReversed(), wins: this.wins.toReversed() });
  }
}
