// The words that the page uses for colours, places, cells and players.
export const COLOURS = ["Blue", "Orange", "Green", "Pink", "Yellow", "Red", "Indigo", "Grey"];
export const PLACES = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth"];

export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const placeOf = (cell, cols) => `row ${Math.floor(cell / cols) + 1}, column ${(cell % cols) + 1}`;

/** A person with no typed name is "You" if no other person plays, or else has a number that a rematch keeps. */
export function nameOf(sides, seat) {
  const { agent, title, typed, player = seat } = sides[seat];
  if (agent) return title ?? agent;
  return typed || (sides.filter((side) => !side.agent).length === 1 ? "You" : `Player ${player + 1}`);
}

export const withColour = (game, seat) => `${game.name(seat)} (${COLOURS[seat]})`;

/** An agent's plain name and then its id, as in "Two moves ahead (minimax:depth=2)". */
export const fullName = ({ id, name }) => (name === id ? id : `${name} (${id})`);
