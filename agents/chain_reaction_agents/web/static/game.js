// A game, as a value that never changes: a method that alters the game returns a new `Game`.
// A seat is a place in the order of turns, counted from 0. A ply is one move by one player. A record is a saved game.
import { presentTime } from "./clock.js";
import { nameOf } from "./words.js";

export class Game {
  /**
   * sides: for each seat, {agent, title, typed, player}. `agent` is an agent's id, and is empty for a person. `title`
   *   is the agent's name, and `typed` is a person's name. `player` is a number that stays the same in a rematch.
   * series: the id of the first game in this series of rematches.
   * shown: how many moves lead to the position on show, which is fewer than all when the user looks back.
   * opening: how many of the first moves were given, and not chosen. times: the seconds that each later move took.
   * counted: the game's first `ending`, or null. After an undo a game can end again, but only its first ending counts.
   * blame: the server's account of the move that lost the game.
   * record: set if this is a replay, which nobody plays. assisted: whether undo, hints or analysis were used.
   * position: the server's description of the position on show (see `position` in ../views.py).
   * latest: the same description of the position after the last move.
   */
  constructor({ moves = [], sides, ...fields }) {
    const id = Math.floor(Math.random() * 2 ** 48);
    const start = { id, series: id, surplus: "kept", moves, opening: moves.length, shown: moves.length, counted: null };
    Object.assign(this, start, { times: [], turnBegan: presentTime(), paused: false, assisted: false }, fields);
    this.sides = sides.map((side, player) => ({ player, ...side }));
    Object.freeze(this);
  }

  /** A replay of a record. Unless `fields` gives `sides`, the record's agents become people with typed names. */
  static fromRecord(record, fields) {
    const [variant, rows, cols] = record.rules.match(/(\w+)-(\d+)x(\d+)/).slice(1);
    const sides = record.agents.map((typed) => ({ agent: "", typed }));
    const { moves, opening } = record;
    const surplus = record.rules.endsWith("-lost") ? "lost" : "kept";
    return new Game({ variant, rows: +rows, cols: +cols, surplus, sides, moves, opening, record, shown: 0, paused: true, ...fields });
  }

  with(changes) {
    return new Game({ ...this, ...changes });
  }

  get rules() {
    return rulesOf(this);
  }

  /** What the server needs to know about the position on show. */
  get question() {
    return { rules: this.rules, moves: this.moves.slice(0, this.shown), seed: this.id + this.shown };
  }

  get atEnd() {
    return this.shown === this.moves.length;
  }

  get winner() {
    return this.latest?.winner ?? null;
  }

  /** Whether a move can be made in the position on show. */
  get open() {
    return !this.record && this.atEnd && this.winner === null;
  }

  get finished() {
    return this.winner !== null;
  }

  /**
   * An id for the way in which the game ended, or null if it has not. The game has ended once it is won, or once every
   * person is out. The id is a hash of the moves until then, so it stays the same if agents play on.
   */
  get ending() {
    if (this.record) return null;
    const outAt = this.latest.outAt.filter((_, seat) => !this.sides[seat].agent);
    const allOut = outAt.length > 0 && !outAt.includes(null);
    if (!allOut && !this.finished) return null;
    const moves = allOut ? this.moves.slice(0, Math.max(...outAt)) : this.moves;
    return String(moves.reduce((hash, move) => (hash * 401 + move + 1) % (2 ** 31 - 1), 0));
  }

  /** Whether the game has ended, and in the same way as when it first ended. */
  get counts() {
    return this.ending !== null && this.ending === this.counted;
  }

  /** Whether the game has two players, and was lost on the board and not by forfeit. */
  get reviewable() {
    return this.sides.length === 2 && (this.record ? this.record.result === "won" : this.finished);
  }

  /** Whether this is a rematch in which no person has moved yet. */
  get freshRematch() {
    if (this.series === this.id) return false;
    return this.people ? this.latest.movers.every((seat) => this.sides[seat].agent) : !this.moves.length;
  }

  /** Whether any move has been played here, so that leaving the game would lose something. */
  get played() {
    return !this.record && this.moves.length > this.opening;
  }

  get mover() {
    return this.sides[this.position.player];
  }

  get people() {
    return this.sides.filter((side) => !side.agent).length;
  }

  /** Whether no person has moves to make: this is a replay, or only agents are still in the game. */
  get watching() {
    return Boolean(this.record) || this.sides.every((side, seat) => side.agent || (this.winner === null && this.latest.outAt[seat]));
  }

  /** The ply that an undo returns to: the last move by a person or, if no person plays, by an agent. -1 if none. */
  get undoTarget() {
    const chosen = (seat, ply) => ply >= this.opening && !(this.people && this.sides[seat].agent);
    return this.record || !this.atEnd ? -1 : this.latest.movers.findLastIndex(chosen);
  }

  name(seat) {
    return nameOf(this.sides, seat);
  }

  play(move, seconds = (presentTime() - this.turnBegan) / 1000) {
    const times = [...this.times, Math.max(0, seconds)];
    return this.with({ moves: [...this.moves, move], shown: this.shown + 1, times, turnBegan: presentTime() });
  }

  goTo(ply) {
    const shown = Math.max(0, Math.min(ply, this.moves.length));
    return this.with({ shown, paused: shown < this.moves.length || this.watching });
  }

  undo() {
    const shown = this.undoTarget;
    const kept = { moves: this.moves.slice(0, shown), times: this.times.slice(0, shown - this.opening) };
    return this.with({ ...kept, shown, turnBegan: presentTime(), assisted: true, blame: null, paused: !this.people });
  }

  /** A new game in which the player from the last seat takes the first seat. */
  rematch() {
    const { variant, rows, cols, surplus, series, sides } = this;
    return new Game({ variant, rows, cols, surplus, series, sides: [sides.at(-1), ...sides.slice(0, -1)] });
  }

  /** The game as a record, which is one line of a .jsonl file. Making it needs no server. */
  toRecord() {
    if (this.record) return this.record;
    const { rules, moves, opening, winner, sides, latest } = this;
    // A seat's thinking time. Multiplying by the comparison keeps only the times of that seat's own moves.
    const spent = (seat) => this.times.reduce((sum, time, i) => sum + time * (latest.movers[opening + i] === seat), 0);
    return {
      format: "chain-reaction-record",
      version: 3,
      ...(sides.length > 2 && { out_at: latest.outAt }),
      ...{ rules, agents: sides.map(({ agent }, seat) => agent || this.name(seat)), moves, opening, winner, seed: 0, number: 0 },
      result: winner === null ? "unfinished" : "won",
      seconds: sides.map((_, seat) => spent(seat)),
      fingerprints: sides.map(() => ""),
    };
  }
}

/** The name of the rules, such as "classic-9x6-4p-lost". */
export function rulesOf({ variant, rows, cols, surplus, sides }) {
  const parts = [variant, `${rows}x${cols}`];
  if (sides.length > 2) parts.push(`${sides.length}p`);
  if (surplus === "lost") parts.push("lost");
  return parts.join("-");
}

/**
 * Each seat's place, from 0: the number of players who outlasted it.
 * `outAt` holds the ply at which each seat went out, or null for a seat that is still in.
 */
export function places(outAt) {
  return outAt.map((own) => outAt.filter((other) => (other ?? Infinity) > (own ?? Infinity)).length);
}
