// The "New game" dialog.
import { ask } from "./api.js";
import { $, element } from "./dom.js";
import { rulesOf } from "./game.js";
import { nameOf, PLACES, RULES } from "./words.js";

const USUAL_BOARD = { paper: [5, 5], classic: [9, 6] };
const USUAL_OPPONENT = "minimax:depth=2";
const form = $("setup").querySelector("form");
const fields = form.elements;

let sides = []; // by seat, {agent, typed}. An agent that is undefined is yet to be suggested
let spareName = ""; // of a person who has just given up their seat
let offered = { rules: "", agents: [] };

export function agentOptions(agents) {
  return agents.map(({ id, level }) => element("option", { value: id }, `${level}: ${id}${id === "minimax" ? " (the paper's)" : ""}`));
}

const chosen = () => ({ variant: fields.variant.value, rows: +fields.rows.value, cols: +fields.cols.value, sides });
const missing = () => sides.filter(({ agent }) => agent && !offered.agents.some(({ id }) => id === agent));

function seatFields(seat) {
  const player = element("label", {}, "Player", element("select", { name: `agent${seat}` }));
  const name = element("label", {}, "Name", element("input", { name: `name${seat}`, maxLength: 40 }));
  const legend = element("legend", {}, element("i", { className: "orb" }), `Moves ${PLACES[seat]}`);
  return element("fieldset", { className: `fields p${seat}` }, legend, player, name);
}

/** An agent that cannot play these rules stays chosen, so that nobody is given another without knowing. */
function draw() {
  $("setup-rules").textContent = RULES[fields.variant.value];
  $("swap").textContent = sides.length > 2 ? "Next seats" : "Swap seats";
  if ($("seats").children.length !== sides.length) $("seats").replaceChildren(...sides.map((_, seat) => seatFields(seat)));
  sides.forEach((side, seat) => {
    const unavailable = missing().includes(side) ? [element("option", { value: side.agent }, `Not on this board: ${side.agent}`)] : [];
    fields[`agent${seat}`].replaceChildren(element("option", { value: "" }, "Human"), ...agentOptions(offered.agents), ...unavailable);
    fields[`agent${seat}`].value = side.agent;
    Object.assign(fields[`name${seat}`], { value: side.typed ?? "", placeholder: nameOf(sides, seat), disabled: Boolean(side.agent) });
  });
  const [first] = missing();
  $("setup-problem").textContent = first ? `${first.agent} does not play ${offered.rules}: choose another player or board.` : "";
}

/** Fit the seats and the agents to the chosen rules. Resolves to whether a game can start. */
async function refresh() {
  fields.players.max = Math.max(2, Math.min(8, fields.rows.value * fields.cols.value));
  if (!form.checkValidity()) return false;
  sides = Array.from({ length: fields.players.value }, (_, seat) => sides[seat] ?? {});
  const rules = rulesOf(chosen());
  try {
    const agents = offered.rules === rules ? offered.agents : await ask("agents", { rules });
    if (rules !== rulesOf(chosen())) return refresh();
    offered = { rules, agents };
  } catch (error) {
    $("setup-problem").textContent = error.message;
    return false;
  }
  for (const side of sides) side.agent ??= offered.agents.find((agent) => agent.own)?.id ?? USUAL_OPPONENT;
  draw();
  return !missing().length;
}

/** A typed name belongs to a person, and follows them to another seat. */
function seatPlayer(seat, agent) {
  if (agent && sides[seat].typed) spareName = sides[seat].typed;
  sides[seat] = { agent };
  const nameless = sides.find((side) => !side.agent && !side.typed);
  if (nameless) [nameless.typed, spareName] = [spareName, ""];
  draw();
}

form.oninput = ({ target }) => {
  if (target.name.startsWith("name")) sides[target.name.at(-1)].typed = target.value.trim();
};
form.onchange = ({ target }) => {
  if (target.name === "variant") [fields.rows.value, fields.cols.value] = USUAL_BOARD[target.value];
  if (target.name.startsWith("agent")) seatPlayer(+target.name.at(-1), target.value);
  else if (!target.name.startsWith("name")) refresh();
};
$("swap").onclick = () => {
  sides = [sides.at(-1), ...sides.slice(0, -1)];
  draw();
};
$("cancel").onclick = () => $("setup").close();

/** Resolves to {variant, rows, cols, sides}, or to null if cancelled. */
export async function chooseGame(game, fixedRules) {
  const rules = { variant: game.variant, rows: game.rows, cols: game.cols, players: game.sides.length };
  Object.entries(rules).forEach(([name, value]) => Object.assign(fields[name], { value, disabled: fixedRules }));
  [sides, spareName] = [game.sides.map(({ agent, typed }) => ({ agent, typed })), ""];
  $("setup-title").textContent = fixedRules ? "Play on from here" : "New game";
  await refresh();
  $("setup").showModal();
  $("setup").scrollTop = 0;
  return new Promise((resolve) => {
    $("setup").onclose = () => resolve(null);
    form.onsubmit = async (event) => {
      event.preventDefault();
      const asked = rulesOf({ ...chosen(), sides: Array(+fields.players.value) }); // they may change while we wait
      if (!(await refresh()) || asked !== offered.rules) return;
      resolve({ ...chosen(), sides: sides.map((side) => ({ ...side, wins: 0 })) });
      $("setup").close();
    };
  });
}
