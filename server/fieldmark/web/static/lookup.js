// The form that looks up a handle.
import { AccountCard, CARD, outcomeOf } from "./account.js";
import { reveal } from "./cards.js";
import { graphql } from "./requests.js";
import { remember, remembered } from "./storage.js";

const QUERY = `query ($handle: String!) { answer: lookup(handle: $handle) { ${CARD} } }`;
const pending = new Set(); // The handle stays in its box meanwhile, and X charges for each lookup.

byId("handle").value = remembered("handle") ?? "";
byId("handle").oninput = ({ target }) => remember("handle", target.value);
byId("lookup").onreset = () => remember("handle", "");
byId("lookup").onsubmit = async (event) => {
  event.preventDefault();
  const typed = () => byId("handle").value.trim();
  const handle = typed();
  if (!handle || pending.has(handle)) return;
  pending.add(handle);
  const card = new AccountCard(handle, "Looking it up…");
  reveal(card.node);
  card.settle(await outcomeOf(graphql(QUERY, { handle })));
  pending.delete(handle);
  if (typed() !== handle) return; // The user has moved on.
  if (card.outcome.account) event.target.reset();
  if (card.node.isConnected) reveal(card.node);
};
