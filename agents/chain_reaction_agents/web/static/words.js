// What things are called.
export const COLOURS = ["Blue", "Orange", "Green", "Pink", "Yellow", "Red", "Indigo", "Grey"];
export const PLACES = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth"];

export const RULES = {
  paper:
    "Start on any empty cell, with 3 orbs. After that, add an orb to one of your own cells. At 4 orbs a cell " +
    "explodes: each of its four sides gets one and becomes yours, which can set off a chain. Orbs thrown over " +
    "the edge leave the board. A player with no orbs is out, and the last one left wins.",
  classic:
    "Add an orb to an empty cell or one of your own. A cell explodes when it holds as many orbs as it has " +
    "neighbours: each gets one and becomes yours, which can set off a chain. A player who loses every orb is " +
    "out, and the last one left wins.",
};

export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const placeOf = (cell, cols) => `row ${Math.floor(cell / cols) + 1}, column ${(cell % cols) + 1}`;

/** An agent is its spec. A person without a typed name is "You" if alone, and otherwise their present colour. */
export function nameOf(sides, seat) {
  const { agent, typed } = sides[seat];
  return agent || typed || (sides.filter((side) => !side.agent).length === 1 ? "You" : COLOURS[seat]);
}
