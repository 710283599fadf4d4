"use strict";

const CARD = `name screenName description followers postsRead picture notes
  predictions { model label reason probabilities { label probability } clues { kind text }
    votes { reads says probabilities { label probability } } }`;
const REPORT = "stage recordsRead recordsSkipped accounts notes url failure { code message }";
const CAUSES = {
  NO_SUCH_ACCOUNT: "No such account",
  NO_NETWORK: "No network",
  RATE_LIMITED: "Rate limit reached",
  SERVER_DOWN: "The server is down",
  BAD_HANDLE: "Not a handle",
  NOT_ALLOWED: "Access refused",
  PRIVATE_ADDRESS: "A private address",
  LOOKUP_FAILED: "The lookup failed",
  BAD_INPUT: "That could not be read",
};
// For each reason: the heading if there is no label, and what to say under the heading.
const REASONS = {
  no_input: ["Too little to go on", "add a name, a bio or posts."],
  unfamiliar_language: ["No guess", "the model knows too little of this language or script."],
  other_pronouns: ["No gender given", "the account states other or mixed pronouns, so the model does not guess."],
  stated_pronouns: [null, "the account states its pronouns, and that comes before any guess."],
  declared_bot: [null, "the account says that it is automated, in its bio or by its network’s flag."],
};
const TABLES = ["accounts", "cascades", "hashtags", "shares"];
const MAX_PICTURE_BYTES = 10 * 2 ** 20;
const POLL_MILLISECONDS = 400;

const failure = (code, message) => Object.assign(new Error(message), { code });
const appIsDown = () => failure("SERVER_DOWN", "the app does not answer. Is “fieldmark web” still running?");

async function graphql(query, variables) {
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify({ query, variables }) };
  const response = await fetch("/graphql", request).catch(() => Promise.reject(appIsDown()));
  if (!response.ok) throw failure("BAD_INPUT", await response.text());
  const { data, errors } = await response.json();
  if (errors) throw failure(errors[0].extensions?.code, errors[0].message);
  return data.answer;
}

/** Adds a card with a spinner, and fills it with what `work` gives, or with why it failed. */
async function addCard(subject, doing, work) {
  const status = element("p.small.soft", {}, doing);
  const body = element("div", {}, element("header", {}, element("div.spinner"), element("div", {}, element("h3", {}, subject), status)));
  const dismiss = element("button.dismiss", { ariaLabel: `Dismiss ${subject}` }, "×");
  const card = element("article.card", { ariaBusy: "true" }, dismiss, body);
  dismiss.onclick = () => {
    const neighbour = card.nextElementSibling ?? card.previousElementSibling;
    card.remove();
    (neighbour?.firstChild ?? byId("handle")).focus();
  };
  byId("cards").prepend(card);
  card.scrollIntoView({ block: "nearest" });
  try {
    body.replaceChildren(await work((text) => (status.textContent = text)));
  } catch (error) {
    card.classList.add("failed");
    body.replaceChildren(element("div", { role: "alert" },
      element("header", {}, element("h3", {}, CAUSES[error.code] ?? "Something went wrong")),
      element("p", {}, element("b", {}, subject), `: ${error.message}`)));
  }
  card.ariaBusy = "false";
}

const pairsOf = ({ probabilities }) => probabilities.map(({ label, probability }) => [label, probability]);

/** No odds and no votes: the model either withheld its guess, or the account's own statement replaced it. */
function verdictWithReason({ model, label, reason }) {
  const [heading, why] = REASONS[reason] ?? REASONS.no_input;
  const question = model === "bot" ? "Bot or human" : "Brand, woman or man";
  return element(`section.${model}-verdict`, {},
    label ? element("p.figure", {}, `A ${CLASS_NAMES[label].toLowerCase()}, as stated`) : element("p.figure.soft", {}, heading),
    element("p.small.soft", {}, `${question}: ${why}`));
}

function verdict(prediction) {
  if (prediction.reason || !prediction.label) return verdictWithReason(prediction);
  const pairs = pairsOf(prediction);
  const chance = Math.max(...pairs.map(([, share]) => share));
  const how = chance >= 0.9 ? "Very likely" : chance >= 0.7 ? "Probably" : "Perhaps";
  const clues = prediction.clues.map(({ kind, text }) => (kind === "name" ? `the name “${text.slice(0, 60)}”` : text));
  return element(`section.${prediction.model}-verdict`, {},
    element("p.figure", {}, `${how} a ${CLASS_NAMES[prediction.label].toLowerCase()}`),
    stack(pairs),
    legend(pairs),
    clues.length && [element("h4", {}, "What weighed most"), chips(clues)],
    element("h4", {}, "How each part voted"),
    prediction.votes.map((vote) => element("div.vote", {}, stack(pairsOf(vote)), element("span", {}, `${vote.reads}: `, element("b", {}, vote.says)))));
}

function accountCard(card) {
  const handle = card.screenName && `@${card.screenName.replace(/^@/, "")}`;
  const facts = [card.name && handle, card.followers !== null && counted(card.followers, "follower"), `${counted(card.postsRead, "post")} read`];
  return element("div", {},
    element("header", {},
      card.picture && element("img", { src: card.picture, alt: "Its picture" }),
      element("div", {}, element("h3", {}, card.name || handle || "An unnamed profile"), element("p.small.soft", {}, facts.filter(Boolean).join(" · ")))),
    card.description && element("p.bio", {}, card.description),
    card.notes.map((note) => element("p.small.soft", {}, `Note: ${note}`)),
    element("div.verdicts", {}, card.predictions.map(verdict)));
}

byId("lookup").onsubmit = (event) => {
  event.preventDefault();
  const handle = byId("handle").value.trim();
  event.target.reset();
  if (!handle) return;
  const query = `query ($handle: String!) { answer: lookup(handle: $handle) { ${CARD} } }`;
  addCard(handle, "Looking it up…", async () => accountCard(await graphql(query, { handle })));
};

function inBase64(file) {
  if (file.size > MAX_PICTURE_BYTES) throw failure("BAD_INPUT", "the picture is over 10 MB");
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1]);
    reader.onerror = () => reject(failure("BAD_INPUT", "the picture cannot be opened"));
    reader.readAsDataURL(file);
  });
}

const PICTURE_PROMPT = byId("picture-name").textContent;
byId("picture").onchange = ({ target }) => (byId("picture-name").textContent = target.files[0]?.name ?? PICTURE_PROMPT);
byId("profile").onreset = () => (byId("picture-name").textContent = PICTURE_PROMPT);
byId("profile").onsubmit = (event) => {
  event.preventDefault();
  const { posts, followers, following, ...account } = Object.fromEntries(new FormData(event.target));
  const [picture] = byId("picture").files;
  account.posts = posts.split(/\r?\n/).filter((line) => line.trim());
  account.declaredBot = "declaredBot" in account || null;
  [account.followers, account.following] = [followers, following].map((count) => (count ? Number(count) : null));
  const query = `query ($account: AccountInput!) { answer: classify(account: $account) { ${CARD} } }`;
  addCard(account.name || account.screenName || "Your profile", "Classifying…", async () => {
    account.avatar = picture && (await inBase64(picture));
    const card = await graphql(query, { account });
    event.target.reset(); // Only now, so that a failure costs nothing that was typed.
    return accountCard(card);
  });
};

// Not fetch, which cannot tell how far an upload has come.
function upload(file, show) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", `/reports?name=${encodeURIComponent(file.name)}`);
    request.upload.onprogress = ({ loaded, total }) => show(`Copying: ${Math.round((100 * loaded) / total)}%`);
    request.onerror = () => reject(file.size < 2 ** 33 ? appIsDown() : failure("BAD_INPUT", "it is over 8 GiB; compress it"));
    request.onload = () => (request.status === 202 ? resolve(JSON.parse(request.response).id) : reject(failure("BAD_INPUT", request.response)));
    request.send(file);
  });
}

async function makeReport(file, show) {
  const id = await upload(file, show);
  for (;;) {
    const report = await graphql(`query ($id: ID!) { answer: report(id: $id) { ${REPORT} } }`, { id });
    if (!report) throw failure("SERVER_DOWN", "the app was restarted; drop the file again");
    if (report.failure) throw failure(report.failure.code, report.failure.message);
    if (report.url) return reportCard(file.name, report);
    show({
      WAITING: "Waiting for another report…",
      READING: `Reading: ${counted(report.recordsRead, "record")} so far`,
      CLASSIFYING: `Classifying: ${counted(report.accounts, "account")} so far`,
      WRITING: "Fitting cascades and writing the report…",
    }[report.stage]);
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  }
}

function reportCard(name, { url, accounts, recordsRead, recordsSkipped, notes }) {
  const summary = `${counted(accounts, "account")} · ${counted(recordsRead, "record")} read, ${whole(recordsSkipped)} skipped`;
  return element("div", {},
    element("header", {}, element("div", {}, element("h3", {}, name), element("p.small.soft", {}, summary))),
    notes.slice(0, 3).map((note) => element("p.small.soft", {}, `Note: ${note}`)),
    element("div.actions", {},
      element("a.primary", { href: url, target: "_blank" }, "Open the report"),
      element("a", { href: url, download: "report.html" }, "Save it"),
      TABLES.map((table) => element("a.small", { href: url.replace("report.html", `${table}.csv`), download: "" }, `${table}.csv`))));
}

byId("dump").onchange = ({ target }) => {
  const [file] = target.files;
  target.value = "";
  if (file) addCard(file.name, "Copying…", (show) => makeReport(file, show));
};

for (const box of document.querySelectorAll(".drop")) {
  box.ondragenter = () => box.classList.add("over");
  box.ondragleave = box.ondrop = () => box.classList.remove("over");
}
// A file that misses its box would replace the page, and every card with it.
document.ondragover = document.ondrop = (event) => {
  if (event.dataTransfer.types.includes("Files") && !event.target.closest(".drop")) event.preventDefault();
};
