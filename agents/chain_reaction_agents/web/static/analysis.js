// The analysis: the heat map and the solver's verdict for the position on show, and the graph for its game.
// The analyst is the agent that judges the moves. The verdict says who wins, if the solver can prove it.
import { agentsFor, ask, server } from "./api.js";
import { $, element } from "./dom.js";
import { Graph } from "./graph.js";
import { report } from "./problems.js";
import { agentOptions } from "./setup.js";
import { state } from "./store.js";
import { placeOf, withColour } from "./words.js";

const HEAT_LEGENDS = {
  prospects: "A move's prospects, from lost to won. The ring marks the agent's own choice.",
  preference: "How much the agent prefers a move, which says nothing of who is winning. The ring marks its choice.",
};

/**
 * Background work on one subject, which is a string that names what is being analysed. When the subject changes, the
 * work is abandoned and any message about its failure is cleared. An empty subject means that there is nothing to do.
 */
class Job {
  #subject = "";
  #stop = new AbortController();
  status = "idle"; // or "working", "done" or "refused"

  constructor(source) {
    this.source = source; // the name under which problems.js shows this job's failures
  }

  /** Switch to `subject`, and return whether it differs from the previous subject. */
  turnTo(subject) {
    if (subject === this.#subject) return false;
    this.#stop.abort();
    this.#stop = new AbortController();
    this.#subject = subject;
    this.status = "idle";
    report(this.source);
    return true;
  }

  /** Do `work` unless it is done, under way or refused. `work` resolves to the status that follows. */
  async run(work) {
    if (!this.#subject || this.status !== "idle") return;
    const { signal } = this.#stop;
    this.status = "working";
    try {
      const status = await work(signal);
      if (!signal.aborted) this.status = status;
    } catch (error) {
      if (signal.aborted) return;
      this.status = error.refused ? "refused" : "idle"; // an idle job runs again when the server is back
      throw error;
    }
  }

  retry() {
    if (this.status !== "refused") return;
    this.status = "idle";
    report(this.source);
  }
}

const positionJob = new Job("analysis");
const graphJob = new Job("graph");
let graph = new Graph();
let analysts = null;

/** The chosen analyst, if this server offers it under the game's rules. Otherwise "", for the best quick agent. */
async function analystFor({ game, analyst, analystName }, signal) {
  const agents = await agentsFor(game.rules);
  signal.throwIfAborted();
  if (analysts !== agents) $("analyst").replaceChildren(element("option", { value: "" }, "best quick agent"), ...agentOptions(agents));
  analysts = agents;
  const missing = analyst && !agents.some(({ id }) => id === analyst);
  $("analyst").value = missing ? "" : analyst;
  $("analyst-problem").textContent = missing ? `${analystName ?? analyst} is not offered for this game, so the best quick agent stands in.` : "";
  return $("analyst").value;
}

function verdictOf(game, { proven, provenMove }) {
  if (proven === null) return "Not solved: these are estimates.";
  const move = provenMove === null ? "" : `, by the starred move: ${placeOf(provenMove, game.cols)}`;
  return `Proven win for ${withColour(game, proven)}${move}.`;
}

async function judgePosition(board, signal) {
  const { game } = state;
  const agent = await analystFor(state, signal);
  if (game.position.winner !== null) return "The game is over.";
  const seen = await ask("analysis", { ...game.question, agent }, signal);
  board.heat(seen);
  if (seen.proven !== null) graph.prove(game, seen.proven);
  graph.draw(state.game);
  $("heat-scale").className = seen.scale;
  $("heat-legend").textContent = HEAT_LEGENDS[seen.scale];
  return verdictOf(game, seen);
}

/** Clear at once any analysis that does not belong to the game on show. Call this after each change of the state. */
export function dropOldAnalysis(board) {
  const { game, analyse, analyst } = state;
  const subject = analyse ? `${server.id} ${game.id} ${analyst}` : "";
  if (graphJob.turnTo(subject)) graph = new Graph();
  graph.draw(game);
  if (positionJob.turnTo(subject && `${subject} ${game.question.moves}`)) {
    board.heat({ moves: [] });
    $("verdict").textContent = "Thinking…";
  }
}

export function analysePosition(board) {
  return positionJob.run(async (signal) => {
    try {
      $("verdict").textContent = await judgePosition(board, signal);
      return "done";
    } catch (error) {
      if (!signal.aborted) $("verdict").textContent = error.refused ? "The analysis failed." : "Waiting for the server…";
      throw error;
    }
  });
}

/**
 * Fetch the graph's missing points. This job is tied to the game and not to one position, so it carries on when moves
 * come too quickly for any one position to be analysed.
 */
export function extendGraph() {
  return graphJob.run(async (signal) => {
    while (!graph.isWhole(state.game)) {
      const agent = await analystFor(state, signal);
      await graph.extend(state.game, agent, signal);
      graph.draw(state.game);
    }
    return "idle";
  });
}

export const analysisRefused = () => [positionJob, graphJob].some((job) => job.status === "refused");

export function retryAnalysis() {
  positionJob.retry();
  graphJob.retry();
}
