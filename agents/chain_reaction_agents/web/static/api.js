/** Ask the server. `question` is an object, or a file to upload. An aborted `signal` also ends its work. */
export async function ask(endpoint, question = {}, signal = undefined) {
  const body = question instanceof Blob ? question : JSON.stringify(question);
  const response = await fetch(`api/${endpoint}`, { method: "POST", body, signal }).catch((error) => {
    if (signal?.aborted) throw error;
    throw new Error("The server does not answer. Start `chain-reaction play` again: the game on show is kept.");
  });
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  signal?.throwIfAborted();
  if (!response.ok) throw Object.assign(new Error(answer.error), { refused: response.status < 500 });
  return answer;
}
