// The message bar. A problem comes from one of four sources: the user's click, an agent, the analysis or the graph.
// Each source has at most one problem, which lasts until the user closes it or that source succeeds.
import { NoAnswer, server } from "./api.js";
import { $ } from "./dom.js";

const problems = { click: "", agent: "", analysis: "", graph: "" };
let closed = false; // whether the user has closed the message that the server does not answer

export const serverIsAway = () => `The server does not answer. If it has stopped, run: ${server.command}`;

export function showProblems() {
  closed &&= server.away; // once the server is back, its next absence is shown again
  const message = server.away && !closed ? serverIsAway() : Object.values(problems).find(Boolean) ?? "";
  $("error").hidden = !message;
  if ($("error-text").textContent !== message) $("error-text").textContent = message;
}

/** Set a source's problem or, with no message, clear it. */
export function report(source, message = "") {
  problems[source] = message;
  showProblems();
}

export function closeProblem() {
  if (server.away && !closed) closed = true;
  else problems[Object.keys(problems).find((source) => problems[source])] = "";
  showProblems();
}

/** Run `action`, and say why if it fails. Work that was abandoned is no failure. */
export async function attempt(source, action) {
  try {
    await action();
  } catch (error) {
    if (error instanceof NoAnswer) closed &&= source !== "click"; // a click brings a closed message back
    else if (error.name !== "AbortError") problems[source] = error.message;
    showProblems();
  }
}
