// A classified account: its verdicts, and the reasons for them.
import { Card, dismissButton, failureAlert, heading, isolated, note } from "./cards.js";
import { remember, remembered } from "./storage.js";

export const CARD = `name screenName description followers following postsRead picture notes
  predictions { model label reason probabilities { label probability } clues { kind text }
    votes { reads says probabilities { label probability } } }`;
// For each reason: the heading if there is no label, and what to say under the heading.
const REASONS = {
  no_input: ["Too little to go on", "add a name, a bio or posts."],
  unfamiliar_language: ["No guess", "the model knows too little of this language or script."],
  other_pronouns: ["No gender given", "the account states other or mixed pronouns, so the model does not guess."],
  stated_pronouns: [null, "the account states its pronouns, and that comes before any guess."],
  declared_bot: [null, "the account says that it is automated, in its bio or by its network’s flag."],
};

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
  const clues = prediction.clues.map(({ kind, text }) => (kind === "name" ? ["the name “", isolated(text.slice(0, 60)), "”"] : text));
  return element(`section.${prediction.model}-verdict`, {},
    element("p.figure", {}, `${how} a ${CLASS_NAMES[prediction.label].toLowerCase()}`),
    stack(pairs),
    legend(pairs),
    clues.length && [element("h4", {}, "What weighed most"), chips(clues)],
    element("h4", {}, "How each part voted"),
    prediction.votes.map((vote) => element("div.vote", {}, stack(pairsOf(vote)), element("span", {}, `${vote.reads}: `, element("b", {}, vote.says)))));
}

function accountContent(account) {
  const handle = account.screenName && `@${account.screenName.replace(/^@/, "")}`;
  const facts = [
    account.name && handle && isolated(handle),
    account.followers !== null && counted(account.followers, "follower"),
    account.following !== null && `${whole(account.following)} following`,
    `${counted(account.postsRead, "post")} read`,
  ];
  const picture = account.picture && element("img", { src: account.picture, alt: "Its picture" });
  return element("div", {},
    heading(account.name || handle || "An unnamed profile", facts.filter(Boolean).flatMap((fact) => [" · ", fact]).slice(1), picture),
    account.description && element("p.bio", { dir: "auto" }, account.description),
    account.notes.map(note),
    element("div.verdicts", {}, account.predictions.map(verdict)));
}

const byNode = new WeakMap();

/** A card that comes back after a reload, once it has its account or its failure. */
export class AccountCard extends Card {
  constructor(subject, doing, id = crypto.randomUUID()) {
    super(byId("cards"), subject, doing);
    this.node.prepend(dismissButton(subject, rememberCards));
    Object.assign(this, { id, subject });
    byNode.set(this.node, this);
  }

  static withId(id) {
    return accountCards().find((card) => card.id === id);
  }

  /** `outcome` has an `account`, or a `failure` with its code and message. */
  settle(outcome, { isRestored = false } = {}) {
    this.outcome = outcome;
    this.show(outcome.account ? accountContent(outcome.account) : failureAlert(outcome.failure, this.subject));
    if (!isRestored) rememberCards();
  }
}

export const outcomeOf = (answer) => answer.then((account) => ({ account }), ({ code, message, field }) => ({ failure: { code, message, field } }));
const accountCards = () => [...byId("cards").children].map((node) => byNode.get(node));

/** Storage holds a few megabytes. Past that, the oldest cards lose their pictures. */
function rememberCards() {
  const cards = accountCards().filter((card) => card.outcome).map(({ id, subject, outcome }) => ({ id, subject, outcome }));
  for (const card of cards.toReversed()) {
    if (remember("cards", cards)) return;
    if (card.outcome.account) card.outcome = { account: { ...card.outcome.account, picture: null } };
  }
  remember("cards", cards);
}

for (const { id, subject, outcome } of remembered("cards")?.toReversed() ?? []) {
  new AccountCard(subject, "", id).settle(outcome, { isRestored: true });
}
