// The form that describes a profile, and the one card that follows it.
import { CARD, accountContent, addAccountCard } from "./account.js";
import { reveal } from "./cards.js";
import { failure, graphql } from "./requests.js";

const QUERY = `query ($account: AccountInput!) { answer: classify(account: $account) { ${CARD} } }`;
const MAX_PICTURE_BYTES = 10 * 2 ** 20;
const PAUSE_MILLISECONDS = 400; // In the typing, before the card follows.

const form = byId("profile");
let card, timer, picture;

function inBase64(file) {
  if (file.size > MAX_PICTURE_BYTES) throw failure("BAD_INPUT", "the picture is over 10 MB");
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1]);
    reader.onerror = () => reject(failure("BAD_INPUT", "the picture cannot be opened"));
    reader.readAsDataURL(file);
  });
}

async function classify() {
  clearTimeout(timer);
  const account = Object.fromEntries(new FormData(form));
  account.posts = account.posts.split(/\r?\n/).filter((line) => line.trim());
  account.declaredBot = "declaredBot" in account || null;
  const subject = account.name || account.screenName || "Your profile";
  if (!card?.node.isConnected) card = addAccountCard(subject, "Classifying…");
  const { node } = card;
  if (node.previousElementSibling) byId("cards").prepend(node);
  await card.fill(subject, async () => {
    account.avatar = picture && (await inBase64(picture));
    return accountContent(await graphql(QUERY, { account }));
  });
  return node;
}

function follow() {
  clearTimeout(timer);
  timer = setTimeout(() => card?.node.isConnected && classify(), PAUSE_MILLISECONDS);
}

/** Kept apart from its input, which a browser may empty when the user cancels a second choice. */
function setPicture(file) {
  picture = file;
  byId("picture").value = "";
  byId("picture-name").textContent = file?.name;
  byId("chosen-picture").hidden = !file;
  follow();
}

/** Shows this profile in the form, and in a new card. */
export function describe(profile) {
  form.reset();
  for (const [name, value] of Object.entries(profile)) form.elements[name].value = value;
  byId("describe").open = true;
  form.requestSubmit();
}

byId("picture").onchange = ({ target }) => setPicture(target.files[0] ?? picture);
byId("remove-picture").onclick = () => {
  setPicture(null);
  byId("picture").focus();
};
form.oninput = follow;
form.onreset = () => {
  card = null;
  setPicture(null);
};
form.onsubmit = async (event) => {
  event.preventDefault();
  reveal(await classify());
};
