// Takes the files and folders that the user drops or chooses, and uploads them as one dump.
import { Card, button, dismissButton, failureAlert, removeCard, reveal } from "./cards.js";
import { refresh, revealReport } from "./reports.js";
import { failure, upload } from "./requests.js";

const NOTICE_MILLISECONDS = 1000; // For the server to see that an upload has stopped, and list it.

/** Inside a folder, the readers pass over hidden files, and .git may be large. */
const isHidden = (path) => path.includes("/.");

async function filesUnder(entry) {
  const path = entry.fullPath.slice(1);
  if (isHidden(path)) return [];
  if (entry.isFile) return [{ path, file: await new Promise((...settle) => entry.file(...settle)) }];
  const reader = entry.createReader();
  const found = [];
  for (;;) {
    // Chromium gives at most 100 entries at a time.
    const batch = await new Promise((...settle) => reader.readEntries(...settle));
    if (!batch.length) return found.flat(2);
    found.push(await Promise.all(batch.map(filesUnder)));
  }
}

/** `listing` gives `{ path, file }` entries. This card stands in until the server lists the report. */
async function send(names, listing) {
  const subject = names.length > 1 ? `${names[0]} and ${whole(names.length - 1)} more` : names[0];
  const cancel = new AbortController();
  const card = new Card(byId("reports"), subject, "Copying…", button("plain", "Cancel", () => cancel.abort()));
  reveal(card.node);
  let id;
  try {
    const entries = await listing.catch(() => Promise.reject(failure("BAD_INPUT", "the browser cannot open it. Zip it, and drop the zip")));
    if (!entries.length) throw failure("BAD_INPUT", "there are no files in it");
    id = await upload(entries, (share) => (card.status.textContent = `Copying: ${Math.floor(100 * share)}%`), cancel.signal);
  } catch (error) {
    if (!cancel.signal.aborted) {
      card.show(failureAlert(error, subject));
      card.node.prepend(dismissButton(subject));
    }
  }
  const hadFocus = card.node.contains(document.activeElement);
  if (id || cancel.signal.aborted) removeCard(card.node);
  await refresh();
  if (id) revealReport(id, hadFocus);
  else setTimeout(refresh, NOTICE_MILLISECONDS);
}

byId("dump").onchange = byId("folder").onchange = ({ target }) => {
  const entries = [...target.files].map((file) => ({ path: file.webkitRelativePath || file.name, file }));
  const names = [...new Set(entries.map(({ path }) => path.split("/")[0]))];
  target.value = "";
  if (names.length) send(names, Promise.resolve(entries.filter(({ path }) => !isHidden(path))));
};
byId("choose-files").onclick = () => byId("dump").click();
byId("choose-folder").onclick = () => byId("folder").click();

// Left to itself, the input would take a folder for one file that cannot be read.
byId("dump").ondragover = (event) => event.preventDefault();
byId("dump").ondrop = (event) => {
  event.preventDefault();
  const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
  const dropped = items.map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
  const listings = dropped.map((each) => (each instanceof File ? [{ path: each.name, file: each }] : filesUnder(each)));
  if (dropped.length) send(dropped.map(({ name }) => name), Promise.all(listings).then((lists) => lists.flat()));
};
