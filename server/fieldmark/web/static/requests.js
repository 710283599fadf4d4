// Calls to the app's server. A failure is an Error with one of the API's codes.

const MAX_UPLOAD_BYTES = 8 * 2 ** 30;

export const failure = (code, message, field) => Object.assign(new Error(message), { code, field });
const appIsDown = () => failure("SERVER_DOWN", "the app does not answer. Is “fieldmark web” still running?");

/** The query's one field must have the alias `answer`. */
export async function graphql(query, variables) {
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify({ query, variables }) };
  const response = await fetch("/graphql", request).catch(() => Promise.reject(appIsDown()));
  if (!response.ok) throw failure("BAD_INPUT", await response.text());
  const { data, errors } = await response.json();
  if (errors) throw failure(errors[0].extensions?.code, errors[0].message, errors[0].extensions?.field);
  return data.answer;
}

/** Sends `{ path, file }` entries as one body, and gives the id of their report. */
export async function upload(entries, onProgress, signal) {
  const list = new Blob([JSON.stringify(entries.map(({ path, file }) => ({ path, size: file.size })))]);
  const body = new Blob([list, ...entries.map(({ file }) => file)]);
  if (body.size > MAX_UPLOAD_BYTES) throw failure("BAD_INPUT", "it is over 8 GiB; compress it");
  signal.throwIfAborted();
  const request = new XMLHttpRequest(); // Not fetch, which cannot tell how far an upload has come.
  request.open("POST", `/reports?keep&list=${list.size}`);
  request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
  signal.onabort = () => request.abort();
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(body);
  });
  signal.throwIfAborted();
  if (request.status === 202) return JSON.parse(request.response).id;
  if (request.status) throw failure(request.status === 400 ? "BAD_INPUT" : "UPLOAD_REFUSED", request.response);
  await graphql("{ answer: __typename }"); // The browser reports a dead server and a locked file alike.
  throw failure("UPLOAD_REFUSED", "the copy broke off. Close any program that is changing the files, wait for other reports to finish, and try again");
}
