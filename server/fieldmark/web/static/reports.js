// The list of reports. The server keeps it, so a reload or another tab shows the same.
import { button, dismissButton, failureAlert, heading, note, redraw, removeCard, reveal, spinner } from "./cards.js";
import { MAPPING, mappingForm } from "./mapping.js";
import { graphql } from "./requests.js";

const REPORT = `id name createdAt stage recordsRead recordsSkipped accounts onlyReshared notes leftOut url files canRemake needsChoices
  failure { code message }`;
const POLL_MILLISECONDS = 400;
const RETRY_MILLISECONDS = 3000;
const NOTES_SHOWN = 3;
const PROGRESS = {
  WAITING: () => "Waiting to start…",
  READING: ({ recordsRead }) => `Reading: ${counted(recordsRead, "record")} so far`,
  CLASSIFYING: ({ accounts }) => `Classifying: ${counted(accounts, "account")} so far`,
  WRITING: () => "Fitting cascades and writing the report…",
};

const cards = new Map(); // By id: its `node`, its `name`, and the `state` that it shows.
let timer;
let latest = 0;

/** Changes a report. The list then shows what came of it, or that the app is down. */
async function change(mutation, id) {
  await graphql(`mutation ($id: ID!) { answer: ${mutation} }`, { id }).catch(() => {});
  await refresh();
}

/** "Keep" takes the place of "Delete", and neither answers the second click of a double-click. */
function deleteButton({ id }) {
  const deliberate = (act) => (event) => event.detail > 1 || act();
  const confirm = element("span.actions", {},
    button("plain", "Keep", deliberate(() => swap(confirm, first))),
    button("primary", "Delete for good", deliberate(() => {
      cards.get(id).isDeleted = true;
      change("deleteReport(id: $id)", id);
    })));
  const first = button("plain", "Delete", () => swap(first, confirm));
  return first;
}

function swap(old, replacement) {
  old.replaceWith(replacement);
  (replacement.firstElementChild ?? replacement).focus();
}

function notesOf({ notes }) {
  const rest = notes.slice(NOTES_SHOWN);
  return [
    ...notes.slice(0, NOTES_SHOWN).map(note),
    rest.length && element("details", {}, element("summary", {}, counted(rest.length, "more note")), rest.map(note)),
  ];
}

/** Filled when it is first opened, since a wide table has hundreds of columns. */
function mappingOf({ id, stage, url, needsChoices }) {
  const details = element("details.mapping", { open: needsChoices || stage === "CANCELLED" || (stage === "FAILED" && Boolean(url)) }, element("summary", {}, "Correct how it is read, or compare groups"));
  details.ontoggle = async () => {
    if (details.children.length > 1) return;
    const holder = details.appendChild(element("div"));
    try {
      const report = await graphql(`query ($id: ID!) { answer: report(id: $id) { ${MAPPING} } }`, { id });
      if (report) holder.append(mappingForm(report, () => remade(id)));
    } catch (error) {
      holder.append(failureAlert(error));
    }
  };
  return details;
}

async function remade(id) {
  cards.get(id).state = null; // It may end just as before, and too quickly to be seen running.
  await refresh();
  revealReport(id);
}

function openLink({ stage, url }) {
  return url && element("a.primary", { href: url, target: "_blank" }, stage === "DONE" ? "Open the report" : "Open the earlier report");
}

function endedContent(report) {
  const { name, stage, url, files, canRemake, accounts, onlyReshared } = report;
  const who = counted(accounts - onlyReshared, "account") + (onlyReshared ? `, and ${whole(onlyReshared)} only reshared` : "");
  const time = new Date(report.createdAt).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  const outcome = {
    DONE: `${who} · ${counted(report.recordsRead, "record")} read, ${whole(report.recordsSkipped)} skipped`,
    FAILED: url ? "No new report" : "No report",
    CANCELLED: canRemake ? "Cancelled" : "The upload stopped before its end; drop it again",
  }[stage];
  const link = (file) => element("a", { href: url.replace(/[^/]*$/, encodeURI(file)), download: "" }, file);
  return [
    heading(name, [`${outcome} · `, element("time", {}, time)]),
    report.failure && failureAlert(report.failure),
    report.leftOut.map((why) => element("p.small.alarm", {}, `Missing from the report: ${why}`)),
    notesOf(report),
    element("div.actions", {}, openLink(report), deleteButton(report)),
    url && element("p.files.small", {}, element("span.soft", {}, "Save:"), files.map(link)),
    canRemake && mappingOf(report),
  ];
}

function show(report) {
  const { id, name, stage } = report;
  if (!cards.has(id)) {
    cards.set(id, { name, node: element("article.card") });
    byId("reports").prepend(cards.get(id).node);
  }
  const card = cards.get(id);
  const progress = PROGRESS[stage]?.(report);
  const state = progress ? "running" : JSON.stringify(report);
  if (state !== card.state) {
    // Redrawn only then, so that the focus and a half-made correction stay.
    card.status = element("span");
    const cancel = button("plain", "Cancel", () => change("cancelReport(id: $id) { id }", id));
    const running = [heading(name, card.status, spinner(), cancel), report.url && element("div.actions", {}, openLink(report))];
    redraw(card.node, element("div", {}, ...(progress ? running : endedContent(report))));
    card.node.classList.toggle("failed", stage === "FAILED");
    card.node.ariaBusy = Boolean(progress);
    card.state = state;
  }
  card.status.textContent = progress;
}

function showGone(id) {
  const { node, name, isDeleted } = cards.get(id);
  cards.delete(id);
  if (isDeleted) return removeCard(node);
  node.ariaBusy = "false";
  redraw(node, dismissButton(name), heading(name, "It is gone: it was deleted elsewhere, or the app was restarted."));
}

export async function refresh() {
  clearTimeout(timer);
  const number = ++latest;
  const reports = await graphql(`{ answer: reports { ${REPORT} } }`).catch((error) => error);
  if (number !== latest) return;
  const hasFailed = reports instanceof Error;
  byId("reports-trouble").textContent = hasFailed ? `This list may be out of date: ${reports.message}` : "";
  if (hasFailed) {
    timer = setTimeout(refresh, RETRY_MILLISECONDS);
    return;
  }
  const listed = new Set(reports.map(({ id }) => id));
  [...cards.keys()].filter((id) => !listed.has(id)).forEach(showGone);
  reports.reverse().forEach(show);
  if (reports.some(({ stage }) => stage in PROGRESS)) timer = setTimeout(refresh, POLL_MILLISECONDS);
}

export function revealReport(id, takesFocus) {
  const node = cards.get(id)?.node;
  if (node) reveal(node);
  if (node && takesFocus) Object.assign(node, { tabIndex: -1 }).focus({ preventScroll: true });
}

window.addEventListener("focus", refresh);
refresh();
