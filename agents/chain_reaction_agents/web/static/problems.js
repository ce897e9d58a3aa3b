// The message bar. Each source has at most one problem, which lasts until it is closed or that source succeeds.
import { NoAnswer, server } from "./api.js";
import { $ } from "./dom.js";

const problems = { click: "", agent: "", analysis: "", graph: "" };
let closed = false; // the message that the server is away

export const serverIsAway = () => `The server does not answer. If it has stopped, run: ${server.command}`;

export function showProblems() {
  closed &&= server.away;
  const message = server.away && !closed ? serverIsAway() : Object.values(problems).find(Boolean) ?? "";
  $("error").hidden = !message;
  if ($("error-text").textContent !== message) $("error-text").textContent = message;
}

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
    if (error instanceof NoAnswer) closed &&= source !== "click";
    else if (error.name !== "AbortError") problems[source] = error.message;
    showProblems();
  }
}
