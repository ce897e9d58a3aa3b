// The "New game" dialog.
import { ask } from "./api.js";
import { $, element } from "./dom.js";

const USUAL_BOARD = { paper: [5, 5], classic: [9, 6] };
const form = $("setup").querySelector("form");
const fields = form.elements;

export function agentOptions(agents) {
  return agents.map(({ id, elo }) => {
    const notes = [id === "minimax" && "the paper's", elo !== null && `${elo > 0 ? "+" : ""}${elo} Elo`].filter(Boolean);
    return element("option", { value: id }, notes.length ? `${id} (${notes.join(", ")})` : id);
  });
}

function chosenRules() {
  return { variant: fields.variant.value, rows: +fields.rows.value, cols: +fields.cols.value };
}

/** List the agents that play the chosen rules. A wish that is not among them gets the usual opponent. */
async function offerAgents(wishes) {
  const { variant, rows, cols } = chosenRules();
  for (const name in USUAL_BOARD) $(`rules-${name}`).hidden = name !== variant;
  if (!form.checkValidity()) return;
  const agents = await ask("agents", { rules: `${variant}-${rows}x${cols}` });
  const usual = agents.find((agent) => agent.own) ?? agents.find((agent) => agent.id === "minimax:depth=2");
  wishes.forEach((wish, seat) => {
    const select = fields[`agent${seat}`];
    select.replaceChildren(element("option", { value: "" }, "Human"), ...agentOptions(agents));
    select.value = wish === "" || agents.some((agent) => agent.id === wish) ? wish : usual.id;
  });
  suggestNames();
}

function suggestNames() {
  const agents = [fields.agent0.value, fields.agent1.value];
  agents.forEach((agent, seat) => {
    fields[`name${seat}`].placeholder = agent || (agents[1 - seat] ? "You" : ["Blue", "Orange"][seat]);
  });
}

/** Resolves to {variant, rows, cols, sides}, or to null if cancelled. */
export async function chooseGame({ variant, rows, cols, sides }, { fixedRules = false, onError }) {
  Object.entries({ variant, rows, cols }).forEach(([name, value]) => Object.assign(fields[name], { value, disabled: fixedRules }));
  sides.forEach((side, seat) => (fields[`name${seat}`].value = side.typed ?? ""));
  $("setup-title").textContent = fixedRules ? "Play on from here" : "New game";
  await offerAgents(sides.map((side) => side.agent));

  let offering; // one list after another, so that the last choice of rules has the last word
  const offerAgain = () => offerAgents([fields.agent0.value, fields.agent1.value]).catch(onError);
  form.onchange = ({ target }) => {
    if (target.name === "variant") [fields.rows.value, fields.cols.value] = USUAL_BOARD[target.value];
    if (target.name in chosenRules()) offering = Promise.resolve(offering).then(offerAgain);
    suggestNames();
  };
  $("setup").showModal();
  return new Promise((resolve) => {
    $("cancel").onclick = () => $("setup").close();
    $("setup").onclose = () => resolve(null);
    const chosen = () => ({ ...chosenRules(), sides: [0, 1].map(chosenSide) });
    form.onsubmit = () => resolve(Promise.resolve(offering).then(chosen));
  });
}

function chosenSide(seat) {
  const typed = fields[`name${seat}`].value.trim();
  return { agent: fields[`agent${seat}`].value, typed, name: typed || fields[`name${seat}`].placeholder };
}
