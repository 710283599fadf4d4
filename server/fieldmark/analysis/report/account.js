
// The card of the selected account.
const QUESTIONS = new Map([["role", "Brand, woman or man"], ["bot", "Bot or human"]]);
const WHY_NO_SCORES = {
  no_input: "no answer, since there is nothing to go on.",
  unfamiliar_language: "no answer, since the model knows too little of this language or script.",
  other_pronouns: "no gender is given, since the account states other or mixed pronouns.",
  stated_pronouns: "as the account’s own pronouns say.",
  declared_bot: "as the account declares, in its bio or by its network’s flag.",
};

/** A model's probabilities, or in words why it gave none or why the account's own word decided. */
function scores(model, row) {
  const label = model.label[row], reason = model.reason[row];
  const pairs = model.classes.map(([name, column]) => [name, column[row]]);
  const isUsual = QUESTIONS.has(model.name) && pairs.every(([name]) => Object.hasOwn(CLASS_NAMES, name));
  if (label && !reason) {
    if (isUsual) return [stack(pairs), legend(pairs)];
    const likeliest = pairs.sort((one, other) => other[1] - one[1]).slice(0, 3);
    return [element("p.small", {}, element("b", {}, `${model.name}: `), likeliest.map(([name, share]) => `${name} ${percent(share)}`).join(", "))];
  }
  const why = WHY_NO_SCORES[reason] ?? "no answer, since the account could not be processed.";
  const subject = label ? `${isUsual ? CLASS_NAMES[label] : label},` : `${isUsual ? QUESTIONS.get(model.name) : model.name}:`;
  return [element("p.small.reason", {}, `${subject} ${why}`)];
}

const precise = (number) => number.toLocaleString("en", { maximumFractionDigits: 1 });

/** The terms of an account's influence, each with what it is made of, so that a reader can add them up. */
function influenceFacts(row) {
  const [total, mean, events, originals, reshares, unseen] = ["total", "mean", "events", "originals", "reshares", "unseen"].map((column) => accounts[column][row]);
  if (total === null) return [];
  const made = events - originals, caused = total - originals - reshares - unseen - made;
  const parts = [
    originals && counted(originals, "original"),
    reshares && `${counted(reshares, "reshare")} here`,
    unseen && `${whole(unseen)} more that the network stated`,
    made && `${counted(made, "reshare")} that it made`,
    caused >= 0.05 && `${precise(caused)} that those are expected to have caused`,
  ];
  return [
    ["Total influence", precise(total), `${parts.filter(Boolean).join(" + ")}.`],
    ["Influence per post", mean !== null && precise(mean), `${unseen ? "That total without the stated ones" : "That total"}, over its ${counted(events, "post")}.`],
  ];
}

function showAccount(row) {
  const value = (column) => accounts[column][row];
  const known = (column, shown = whole) => value(column) !== null && shown(value(column));
  const others = value("originals") - (value("posts") - value("made"));
  const facts = [
    ["Followers", known("followers")],
    ["Following", known("following")],
    ["Posts in this data", known("posts"), value("made") && `Of these, ${whole(value("made"))} ${value("made") === 1 ? "is a reshare" : "are reshares"}.`],
    ["Originals known only from reshares", others > 0 && whole(others)],
    ["Reshares received in this data", value("received") && known("received")],
    ...influenceFacts(row),
    ["Viral score", known("viral_score", precise), "The reshares expected of a new post if its resharers had few followers. It compares accounts, and is no forecast."],
  ].filter(([, shown]) => shown);
  const fact = ([term, shown, meaning]) => [element("dt", {}, term, meaning && element("small", {}, meaning)), element("dd", {}, shown)];
  const post = ([time, text, isReshare]) => element("blockquote.small", {},
    (time || isReshare) && element("p.soft", {}, time && timeOf(time), isReshare && " reshared"),
    longText("p", texts[text]));
  const section = (title, ...children) => [element("h4", {}, title), ...children];
  if (byId("own-cascades")) Plotly.purge("own-cascades");
  byId("account").replaceChildren(element("div", {},
    element("h3", { dir: "auto" }, nameOf(row)),
    element("p.small.soft", {}, value("name") && handleOf(row)),
    longText("p.small", value("bio")),
    value("only_reshared") && element("p.small.soft", {}, "It is here only because others reshared it."),
    section("Scores", ...models.flatMap((model) => scores(model, row))),
    element("dl", {}, facts.flatMap(fact)),
    value("hashtags").length && section("Hashtags", chips(value("hashtags").map((tag) => `#${tag}`))),
    value("recent").length && section("Recent posts", ...value("recent").map(post)),
    value("joined").length && section("Cascades started (solid) and joined", element("div", { id: "own-cascades" }))));
  byId("account").scrollTop = 0;
  if (value("joined").length) drawCascadesOf(row);
}

function drawCascadesOf(row) {
  const curves = accounts.joined[row].map((number) => cascades[number]).map((cascade) => ({
    x: cascade.times.map(moment),
    y: cascade.sizes,
    mode: "lines",
    line: cascade.owner === row ? { color: colourOf("accent"), width: 2 } : { color: colourOf("soft"), width: 1, dash: "dot" },
    hovertemplate: `${asLabel(texts[cascade.text].slice(0, 36))}<br>%{y} by %{x}<extra></extra>`,
  }));
  draw("own-cascades", `account ${row}`, curves, { xaxis: { type: "date", nticks: 4 }, yaxis: { rangemode: "tozero", title: { text: "Size in this data" } } });
}
