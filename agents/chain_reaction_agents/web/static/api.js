/** Ask the server. `question` is an object, or a file to upload. */
export async function ask(endpoint, question = {}) {
  const body = question instanceof Blob ? question : JSON.stringify(question);
  const response = await fetch(`api/${endpoint}`, { method: "POST", body }).catch(() => {
    throw new Error("The server does not answer. Start `chain-reaction play` again, then reload: the game is kept.");
  });
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}
