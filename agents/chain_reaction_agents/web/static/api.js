// Asking the server, and knowing whether it is there.
import { $, sleep } from "./dom.js";

const KEY = "chain-reaction-server-1";
// The pause between checks on the server, the wait after which it counts as silent, and the wait after which a request
// shows the progress bar.
const [BEAT_MS, SILENCE_MS, LONG_WAIT_MS] = [700, 4000, 500];

/** What the server last said of itself. `id` changes when it is restarted, and `away` is set while it is silent. */
export const server = { command: `chain-reaction play --port ${location.port}`, ...JSON.parse(sessionStorage.getItem(KEY)), away: false };
let silence = new AbortController();
let longWaits = 0; // how many requests have been waiting for longer than LONG_WAIT_MS

/** The server did not answer, or is busy or stopping. The page says so in one place, and asks again by itself. */
export class NoAnswer extends Error {}

/** A signal that aborts when the server falls silent, so that a click is not carried out long after it was made. */
export const untilSilence = () => silence.signal;

/** `question` is an object, or the bytes of a file. An aborted `signal` also ends the server's work. */
export async function ask(endpoint, question = {}, signal = untilSilence()) {
  let long = false; // used as a number below: a long wait adds 1 to the count, and takes 1 away when it ends
  const timer = setTimeout(() => countLongWaits(+(long = true)), LONG_WAIT_MS);
  try {
    const body = question instanceof ArrayBuffer ? question : JSON.stringify(question);
    const response = await fetch(`api/${endpoint}`, { method: "POST", body, signal });
    if (response.status === 429 || response.status === 503) throw new NoAnswer();
    const text = await response.text();
    signal.throwIfAborted();
    if (response.ok) return JSON.parse(text);
    const message = response.status < 500 ? JSON.parse(text).error : "the server failed, and its terminal says why";
    throw Object.assign(new Error(message), { refused: true });
  } catch (error) {
    if (error.refused || error.name === "AbortError") throw error;
    server.away = true;
    throw new NoAnswer();
  } finally {
    clearTimeout(timer);
    countLongWaits(-long);
  }
}

function countLongWaits(more) {
  longWaits += more;
  $("waiting").hidden = !longWaits;
}

/** Check on the server for as long as the page is open. After each try, `onBeat` is told whether the server is new. */
export async function watchServer(onBeat) {
  for (;;) {
    const known = server.id;
    try {
      Object.assign(server, await ask("about", {}, AbortSignal.timeout(SILENCE_MS)), { away: false });
      if (server.id !== known) sessionStorage.setItem(KEY, JSON.stringify(server));
    } catch {
      server.away = true;
      silence.abort(new NoAnswer());
      silence = new AbortController();
    }
    onBeat(server.id !== known);
    await sleep(BEAT_MS);
  }
}

let offers = { about: "" }; // the last answer to `agentsFor`, and the server and rules that it is about

/** The agents that this server offers under these rules: the user's own, and then the rest from the weakest up. */
export async function agentsFor(rules) {
  const about = `${server.id} ${rules}`;
  if (offers.about !== about) offers = { about, agents: await ask("agents", { rules }) };
  return offers.agents;
}
