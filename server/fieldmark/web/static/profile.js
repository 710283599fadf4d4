// The form that describes a profile, and the one card that follows it.
import { AccountCard, CARD, outcomeOf } from "./account.js";
import { reveal } from "./cards.js";
import { pictureOf } from "./picture.js";
import { graphql } from "./requests.js";
import { remember, remembered } from "./storage.js";

const QUERY = `query ($account: AccountInput!) { answer: classify(account: $account) { ${CARD} } }`;
const PAUSE_MILLISECONDS = 400; // In the typing, before the card follows.
const CHECKED = ["screenName", "followersText", "followingText"];
const MAX_PUT_ASIDE = 20;

const form = byId("profile");
// A draft has the form's `values`, its `picture`, the id of its `card`, whether the user `typed` any of it,
// and whether it `isAhead` of its card.
let draft = {};
let putAside = []; // The drafts that the user typed, once others have taken their place. The latest is first.
let timer, latest = 0, choosing = Promise.resolve();

function save() {
  draft.values = Object.fromEntries(new FormData(form));
  remember("profile", { draft, putAside, isOpen: byId("describe").open });
}

/** Shows a message under a field, or with none, clears it. */
function complain(input, message = "") {
  byId(input.getAttribute("aria-describedby")).textContent = message;
  input.ariaInvalid = Boolean(message);
}

function showDraft(shown) {
  clearTimeout(timer);
  latest++;
  draft = shown;
  for (const input of form.querySelectorAll("[name]")) {
    const value = draft.values?.[input.name];
    if (input.type === "checkbox") input.checked = Boolean(value);
    else input.value = value ?? "";
  }
  for (const input of form.querySelectorAll("[aria-invalid=true]")) complain(input);
  showPicture();
  byId("bring-back").hidden = !putAside.length;
  save();
  if (draft.isAhead) follow();
}

function showPicture() {
  byId("picture-name").textContent = draft.picture?.name;
  byId("chosen-picture").hidden = !draft.picture;
}

/** The draft in a list, if it holds any of the user's work. */
const ownWork = () => (draft.typed && (draft.picture || Object.values(draft.values).some(Boolean)) ? [draft] : []);

function replaceDraft(other) {
  putAside = [...ownWork(), ...putAside].slice(0, MAX_PUT_ASIDE);
  showDraft(other);
}

/** Gives what to bring into view: the card, or a field that is wrong. */
async function classify() {
  clearTimeout(timer);
  const own = draft, number = ++latest;
  const account = { ...own.values, avatar: own.picture?.avatar, declaredBot: "declaredBot" in own.values || null };
  account.posts = account.posts.split(/\r?\n/).filter((line) => line.trim());
  const subject = account.name || account.screenName || "Your profile";
  const card = AccountCard.withId(own.card) ?? new AccountCard(subject, "Classifying…");
  Object.assign(own, { card: card.id, isAhead: true });
  save();
  if (card.node.previousElementSibling) byId("cards").prepend(card.node);
  Object.assign(card, { subject, awaited: number }).node.ariaBusy = "true";
  const outcome = await outcomeOf(graphql(QUERY, { account }));
  if (card.awaited !== number) return null; // A later call has overtaken it.
  const wrong = form.elements[outcome.failure?.field];
  card.node.classList.toggle("stale", Boolean(wrong));
  if (!wrong) card.settle(outcome);
  else if (card.outcome) card.node.ariaBusy = "false";
  else card.node.remove();
  if (number !== latest) return null;
  own.isAhead = Boolean(wrong);
  save();
  for (const name of CHECKED) {
    const remark = outcome.account?.notes.find((note) => `${note.split(":")[0]}Text` === name);
    complain(form.elements[name], form.elements[name] === wrong ? outcome.failure.message : remark);
  }
  return wrong ?? card.node;
}

function changed() {
  latest++;
  Object.assign(draft, { typed: true, isAhead: true });
  save();
  follow();
}

function follow() {
  clearTimeout(timer);
  timer = setTimeout(() => AccountCard.withId(draft.card) && classify(), PAUSE_MILLISECONDS);
}

async function choosePicture(file) {
  const own = draft;
  try {
    own.picture = file && (await pictureOf(file));
    complain(byId("picture"));
  } catch ({ message }) {
    complain(byId("picture"), `${file.name} is not used: ${message}.`);
    return byId("picture-trouble").scrollIntoView({ block: "nearest" });
  }
  showPicture();
  if (own === draft) changed();
}

/** Shows this profile in the form, and in a new card. */
export function describe(values) {
  byId("describe").open = true;
  replaceDraft({ values });
  form.requestSubmit();
}

byId("picture").onchange = ({ target }) => {
  const [file] = target.files;
  target.value = ""; // Or choosing the same file again would do nothing.
  if (file) choosing = choosing.then(() => choosePicture(file));
};
byId("remove-picture").onclick = () => {
  choosePicture(null);
  byId("picture").focus();
};
byId("start-another").onclick = () => replaceDraft({});
byId("bring-back").onclick = () => {
  const [first, ...others] = putAside;
  putAside = [...others, ...ownWork()]; // So that each click goes further back.
  showDraft(first);
  form.elements.name.focus();
};
byId("describe").ontoggle = save;
form.oninput = ({ target }) => target.name && changed();
form.onsubmit = async (event) => {
  event.preventDefault();
  await choosing;
  const shown = await classify();
  if (shown?.name) shown.focus();
  else if (shown) reveal(shown);
};

const earlier = remembered("profile") ?? {};
putAside = earlier.putAside ?? [];
if (earlier.isOpen) byId("describe").open = true;
showDraft(earlier.draft ?? {});
