// The form that looks up a handle.
import { CARD, accountContent, addAccountCard } from "./account.js";
import { reveal } from "./cards.js";
import { graphql } from "./requests.js";

const QUERY = `query ($handle: String!) { answer: lookup(handle: $handle) { ${CARD} } }`;
const pending = new Set(); // The handle stays in its box meanwhile, and X charges for each lookup.

byId("lookup").onsubmit = async (event) => {
  event.preventDefault();
  const typed = () => byId("handle").value.trim();
  const handle = typed();
  if (!handle || pending.has(handle)) return;
  pending.add(handle);
  const card = addAccountCard(handle, "Looking it up…");
  reveal(card.node);
  const isFound = await card.fill(handle, async () => accountContent(await graphql(QUERY, { handle })));
  pending.delete(handle);
  if (typed() !== handle) return; // The user has moved on.
  if (isFound) event.target.reset();
  if (card.node.isConnected) reveal(card.node);
};
