// The "New game" dialog. A seat is a place in the order of turns, and a side is the person or agent in a seat.
import { agentsFor, NoAnswer, server } from "./api.js";
import { $, element } from "./dom.js";
import { rulesOf } from "./game.js";
import { rushed } from "./gestures.js";
import { serverIsAway } from "./problems.js";
import { fullName, PLACES } from "./words.js";

const USUAL_OPPONENT = "minimax:depth=2";
const form = $("setup").querySelector("form");
const fields = form.elements;

// For each seat, {agent, title, typed}: an agent's id and name, or a person's typed name. Seats beyond the number of
// players are hidden but remembered.
let seats = [];
let players = 2;
let spareName = ""; // the name of a person whose seat has just been given to an agent
let sizeTyped = false; // whether the user has typed a board size, which a change of variant must then leave alone
let offered = { rules: "", agents: [] };
let failure = null; // the error from the last request to the server, if it failed

function agentOption(agent) {
  const option = element("option", { value: agent.id }, `${agent.level}: ${fullName(agent)}`);
  option.dataset.name = agent.name;
  return option;
}

export const agentOptions = (agents) => agents.map(agentOption);

const sides = () => seats.slice(0, players);
const chosen = () => ({
  variant: fields.variant.value,
  rows: +fields.rows.value,
  cols: +fields.cols.value,
  surplus: fields.surplus.value,
  sides: sides(),
});
const offer = (id) => offered.agents.find((agent) => agent.id === id);
const sideOf = ({ id, name }) => ({ agent: id, title: name });

/** The default sides: a person against the user's own agent or, if there is none, against an easy agent. */
export async function usualSides(rules) {
  const agents = await agentsFor(rulesOf(rules));
  const opponent = agents.find(({ level }) => level === "Yours") ?? agents.find(({ id }) => id === USUAL_OPPONENT);
  return rules.sides.map((_, seat) => (seat ? sideOf(opponent) : { agent: "" }));
}

function seatFields(seat) {
  const player = element("select", { name: `agent${seat}`, ariaLabel: "Player" });
  const name = element("input", { name: `name${seat}`, maxLength: 40, ariaLabel: "Name", placeholder: "Name, if you like" });
  const legend = element("legend", {}, element("i", { className: "orb" }), `Moves ${PLACES[seat]}`);
  return element("fieldset", { className: `fields p${seat}` }, legend, player, name, element("p"));
}

/** Why the chosen game cannot start, or "" if nothing is known to be wrong. */
function problem() {
  if (failure) return failure instanceof NoAnswer ? serverIsAway() : failure.message;
  const { agent, title = agent } = sides().find((side) => side.agent && !offer(side.agent)) ?? {};
  if (!agent || offered.rules !== rulesOf(chosen())) return "";
  if (server.agents.includes(agent)) return `${title} does not play ${offered.rules}: choose another player or board.`;
  return `This server was started without ${title}: choose another player, or start it again with --agent ${agent}.`;
}

/** Draw the seats. An agent that cannot play these rules stays chosen, so that it is never replaced unnoticed. */
function draw() {
  $("swap").textContent = players > 2 ? "Next seats" : "Swap seats";
  if ($("seats").children.length !== players) $("seats").replaceChildren(...sides().map((_, seat) => seatFields(seat)));
  sides().forEach(({ agent, title = agent, typed = "" }, seat) => {
    const [select, name] = [fields[`agent${seat}`], fields[`name${seat}`]];
    const missing = agent && !offer(agent) ? [element("option", { value: agent }, `Not offered: ${title}`)] : [];
    if (select.agents !== offered.agents || select.value !== agent) {
      select.replaceChildren(element("option", { value: "" }, "Human"), ...agentOptions(offered.agents), ...missing);
      Object.assign(select, { value: agent, agents: offered.agents });
    }
    name.hidden = Boolean(agent);
    if (name.value.trim() !== typed) name.value = typed;
    Object.assign(name.nextSibling, { textContent: offer(agent)?.about ?? "", hidden: !agent });
  });
  $("setup-problem").textContent = problem();
}

/** Show the seats at once, and then the agents that the server offers for the rules. */
export async function refreshSetup() {
  fields.players.max = Math.max(2, Math.min(8, fields.rows.value * fields.cols.value));
  if (fields.players.validity.valid) players = +fields.players.value;
  while (seats.length < players) seats.push({ agent: USUAL_OPPONENT, title: offer(USUAL_OPPONENT)?.name });
  draw();
  if (!form.checkValidity()) return;
  const rules = rulesOf(chosen());
  try {
    const agents = await agentsFor(rules);
    if (rules === rulesOf(chosen())) [offered, failure] = [{ rules, agents }, null];
  } catch (error) {
    failure = error;
  }
  draw();
}

/** Put an agent in a seat, or a person if `agent` is empty. A person's typed name follows them to their next seat. */
function seatPlayer(seat, agent) {
  if (agent && seats[seat].typed) spareName = seats[seat].typed;
  seats[seat] = agent ? { agent, title: offer(agent)?.name } : { agent, typed: spareName };
  if (!agent) spareName = "";
  draw();
}

form.oninput = ({ target: { name, value } }) => {
  if (name.startsWith("name")) seats[name.at(-1)].typed = value.trim();
  else if (name.startsWith("agent")) seatPlayer(+name.at(-1), value);
  else {
    sizeTyped ||= name === "rows" || name === "cols";
    if (name === "variant" && !sizeTyped) [fields.rows.value, fields.cols.value] = server.variants[value].usual_board;
    refreshSetup();
  }
};
$("swap").onclick = (click) => {
  if (!rushed(click)) seats.unshift(...seats.splice(players - 1, 1)); // the last player moves to the first seat
  draw();
};
$("cancel").onclick = () => $("setup").close();

function showVariants() {
  const variants = Object.entries(server.variants).map(([id, { summary }]) => [id, id[0].toUpperCase() + id.slice(1), summary]);
  fields.variant.replaceChildren(...variants.map(([value, name]) => element("option", { value }, name)));
  $("setup-rules").replaceChildren(...variants.map(([, name, summary]) => element("p", {}, element("b", {}, `${name}: `), summary)));
}

/**
 * Open the dialog with the settings of `game`, and resolve once it is closed. With `fixedRules`, only the sides can be
 * changed. `start` is given {variant, rows, cols, surplus, sides}, and says whether the game started.
 */
export function chooseGame(game, fixedRules, start) {
  if (!server.variants) throw new NoAnswer();
  showVariants();
  const rules = { variant: game.variant, rows: game.rows, cols: game.cols, surplus: game.surplus, players: game.sides.length };
  Object.entries(rules).forEach(([name, value]) => Object.assign(fields[name], { value, disabled: fixedRules }));
  [seats, players] = [game.sides.map(({ agent, title, typed }) => ({ agent, title, typed })), game.sides.length];
  [spareName, sizeTyped, failure] = ["", false, null];
  $("setup-title").textContent = fixedRules ? "Play on from here" : "New game";
  refreshSetup();
  $("setup").showModal();
  $("setup").scrollTop = 0;
  let starting = false;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (starting) return;
    starting = true;
    const asked = JSON.stringify(chosen()); // the user may change the form while we wait for the server
    await refreshSetup();
    try {
      if ($("setup").open && !problem() && asked === JSON.stringify(chosen())) {
        if (await start({ ...chosen(), sides: sides().map((side) => (side.agent ? sideOf(offer(side.agent)) : side)) })) $("setup").close();
      }
    } catch (error) {
      failure = error;
      draw();
    }
    starting = false;
  };
  return new Promise((resolve) => ($("setup").onclose = resolve));
}
