// The message bar. A problem stays until it is closed, tried again, or made stale by what follows.
import { $ } from "./dom.js";

let again = null;

export function showProblem(message, retry = null) {
  again = retry;
  $("error").hidden = !message;
  $("error-text").textContent = message ?? "";
  $("retry").hidden = !retry;
  $("dismiss").hidden = Boolean(retry);
}

/** Run `action`. If it fails, say why and offer to run it again. Work that was abandoned is no failure. */
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") showProblem(error.message, error.final ? null : action);
  }
}

export function retry() {
  const action = again;
  showProblem(null);
  return attempt(action);
}
