
const { accounts, cascades, hashtags } = JSON.parse(byId("data").textContent);
const allRows = accounts.id.map((_, row) => row);
const colourOf = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const ROLES = ["brand", "female", "male"];
const WHY_NO_SCORES = {
  no_input: "no answer, since there is nothing to go on.",
  unfamiliar_language: "no answer, since the model knows too little of this language or script.",
  other_pronouns: "no gender is given, since the account states other or mixed pronouns.",
  stated_pronouns: "as the account’s own pronouns say.",
  declared_bot: "as the account declares, in its bio or by its network’s flag.",
};
const NAMES_LISTED = 10, CASCADES_LISTED = 10;
const MAX_SVG_POINTS = 2000; // Beyond this, dots are drawn with WebGL.

const nameOf = (row) => accounts.name[row] || handleOf(row) || accounts.id[row] || "Unnamed";
const handleOf = (row) => accounts.screen_name[row] && `@${accounts.screen_name[row]}`;
const moment = (seconds) => new Date(1000 * seconds).toISOString().slice(0, 19);
// Plotly reads some HTML in its labels.
const asLabel = (text) => text.slice(0, 60).replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);

function draw(target, traces, { xaxis, yaxis, ...layout }, displayModeBar = false) {
  const axis = { gridcolor: "#ecede8", zeroline: false, automargin: true };
  const common = {
    font: { family: getComputedStyle(document.body).fontFamily, color: colourOf("soft") },
    margin: { t: 10, r: 12, b: 10, l: 10 },
    showlegend: false,
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ...yaxis },
  };
  const modeBarButtons = [["zoom2d", "pan2d", "resetScale2d"]];
  return Plotly.react(target, traces, { ...common, ...layout }, { responsive: true, displaylogo: false, displayModeBar, modeBarButtons });
}

let searchable, selected, plotted = [];

function matchingRows() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length) {
    searchable ??= allRows.map((row) => {
      const tags = accounts.hashtags[row].map((tag) => `#${tag}`);
      return [accounts.id[row], handleOf(row), accounts.name[row], accounts.bio[row], ...tags].join(" ").toLowerCase();
    });
  }
  const roles = new FormData(byId("filters")).getAll("role");
  const leastBot = byId("least-bot").value / 100;
  return allRows.filter((row) =>
    roles.includes(accounts.role[row] ?? "") &&
    accounts.bot_bot[row] >= leastBot &&
    words.every((word) => searchable[row].includes(word)));
}

function applyFilters() {
  const rows = matchingRows();
  const measure = byId("height").value, heights = accounts[measure];
  plotted = rows.filter((row) => accounts.bot_bot[row] !== null && heights[row] !== null);
  const many = plotted.length > MAX_SVG_POINTS;
  // One trace in order of rank, so that no class is painted over another.
  const dots = {
    type: many ? "scattergl" : "scatter",
    mode: "markers",
    x: Float32Array.from(plotted, (row) => accounts.bot_bot[row]),
    y: Float32Array.from(plotted, (row) => Math.max(heights[row], 1)),
    text: plotted.map((row) => asLabel(nameOf(row))),
    hovertemplate: "%{text}<br>bot %{x:.0%} · %{y:,.3~r}<extra></extra>",
    hoverlabel: { bgcolor: "white" },
    marker: {
      color: Uint8Array.from(plotted, (row) => ROLES.indexOf(accounts.role[row]) + 1),
      colorscale: ["human", ...ROLES].map((name, place) => [place / ROLES.length, colourOf(name)]),
      cmin: 0, cmax: ROLES.length, size: many ? 5 : 8, opacity: 0.7,
    },
  };
  // A fixed range keeps the axes still when the filters change.
  const top = Math.log10(heights.reduce((most, height) => Math.max(most, height), 2));
  const layout = {
    xaxis: { title: { text: "Probability of being a bot" }, range: [-0.02, 1.02], tickformat: ".0%" },
    yaxis: { title: { text: byId("height").selectedOptions[0].text }, type: "log", range: [-0.06, top + 0.15], dtick: "D2", tickformat: "~s", minorloglabels: "complete" },
    hovermode: "closest",
    uirevision: measure,
    annotations: pointer(),
  };
  draw("scatter", [dots], layout, true);
  byId("least-bot-shown").value = `${byId("least-bot").value}%`;
  const absent = rows.length - plotted.length;
  byId("matches").textContent = `${counted(rows.length, "account")}${absent ? `, ${whole(absent)} with no place on this plot` : ""}.` +
    (rows.length > NAMES_LISTED ? " The most influential:" : "");
  byId("names").replaceChildren(...rows.slice(0, NAMES_LISTED).map((row) =>
    element(`button.key.${accounts.role[row] || "human"}`, { value: row, ariaPressed: row === selected, onclick: () => select(row) }, nameOf(row).slice(0, 40))));
}

function pointer() {
  if (!plotted.includes(selected)) return [];
  const y = Math.log10(Math.max(accounts[byId("height").value][selected], 1));
  const x = accounts.bot_bot[selected];
  const look = { ax: x < 0.5 ? 70 : -70, ay: -14, bgcolor: "white", arrowwidth: 1, standoff: 4 };
  return [{ x, y, text: asLabel(nameOf(selected).slice(0, 24)), ...look }];
}

/** A model's probabilities, or in words why it gave none or why the account's own word decided. */
function scores(question, label, reason, pairs) {
  if (label && !reason) return [stack(pairs), legend(pairs)];
  const why = WHY_NO_SCORES[reason] ?? "no answer, since the account could not be processed.";
  return [element("p.small.reason", {}, label ? `${CLASS_NAMES[label]}, ${why}` : `${question}: ${why}`)];
}

function select(row, { reveal = true } = {}) {
  selected = row;
  const value = (column) => accounts[column][row];
  const known = (column, shown = whole) => value(column) !== null && shown(value(column));
  const precise = (number) => number.toLocaleString("en", { maximumFractionDigits: 1 });
  const facts = [
    ["Followers", known("followers")],
    ["Following", known("following")],
    ["Posts in this data", known("posts")],
    ["Influence", known("influence", precise)],
    ["Viral score", value("supercritical") ? "unbounded" : known("viral_score", precise)],
  ].filter(([, shown]) => shown);
  const roles = ROLES.map((role) => [role, value(`role_${role}`)]);
  const bots = [["bot", value("bot_bot")], ["human", 1 - value("bot_bot")]];
  const section = (title, ...children) => [element("h4", {}, title), ...children];
  if (byId("own-cascades")) Plotly.purge("own-cascades");
  byId("account").replaceChildren(element("div", {},
    element("h3", {}, nameOf(row)),
    element("p.small.soft", {}, value("name") && handleOf(row)),
    element("p.small", {}, value("bio")),
    section("Scores", ...scores("Brand, woman or man", value("role"), value("role_reason"), roles)),
    scores("Bot or human", value("bot_bot") !== null && "bot", value("bot_reason"), bots),
    element("dl", {}, facts.flatMap(([term, shown]) => [element("dt", {}, term), element("dd", {}, shown)])),
    value("hashtags").length && section("Hashtags", chips(value("hashtags").map((tag) => `#${tag}`))),
    value("post") && section("A post", element("blockquote.small", {}, value("post"))),
    value("joined").length && section("Cascades started (solid) and joined", element("div", { id: "own-cascades" }))));
  if (value("joined").length) drawCascadesOf(row);
  for (const button of byId("names").children) button.ariaPressed = Number(button.value) === row;
  Plotly.relayout("scatter", { annotations: pointer() });
  if (reveal) byId("account").scrollIntoView({ block: "nearest" });
}

function drawCascadesOf(row) {
  const curves = accounts.joined[row].map((number) => cascades[number]).map((cascade) => ({
    x: cascade.times.map(moment),
    y: cascade.sizes,
    mode: "lines",
    line: cascade.owner === row ? { color: colourOf("accent"), width: 2 } : { color: colourOf("soft"), width: 1, dash: "dot" },
    hovertemplate: `${asLabel(cascade.text.slice(0, 36))}<br>%{y} by %{x}<extra></extra>`,
  }));
  draw("own-cascades", curves, { xaxis: { type: "date", nticks: 4 }, yaxis: { rangemode: "tozero", title: { text: "Size" } } });
}

const withRange = (middle, { low, high }) => [whole(middle), " ", element("span.range.soft", {}, `(${whole(low)}–${whole(high)})`)];
const cells = (...contents) => contents.map((content) => element("td", {}, content));

/** Where nearly all its posts lie, if that is a sliver of the whole, which a double-click shows. */
function busySpan({ times, counts, total }) {
  let sum = 0;
  const running = counts.map((count) => (sum += count));
  const [first, last] = [0.01, 0.99].map((share) => times[running.findIndex((seen) => seen >= share * total)]);
  const margin = 3 * 3600;
  return last - first + 2 * margin < (times.at(-1) - times[0]) / 4 ? [moment(first - margin), moment(last + margin)] : undefined;
}

function showHashtag(chosen) {
  const { times, counts, next, predicted, low, high } = hashtags[chosen];
  [...byId("hashtag-rows").children].forEach((row, place) => row.classList.toggle("chosen", place === chosen));
  const seen = { x: times.map(moment), y: counts, mode: "lines", fill: "tozeroy", line: { color: colourOf("accent"), width: 1.5 }, fillcolor: colourOf("wash"), name: "posts" };
  const coming = {
    x: [moment(next)], y: [predicted], mode: "markers", name: "forecast", marker: { color: colourOf("bot"), size: 9 },
    error_y: { array: [high - predicted], arrayminus: [predicted - low], symmetric: false, color: colourOf("bot") },
  };
  draw("volume", [seen, coming], { xaxis: { type: "date", range: busySpan(hashtags[chosen]) }, yaxis: { rangemode: "tozero", title: { text: "Posts per hour" } } });
}

byId("hashtag-section").hidden = !hashtags.length;
byId("hashtag-rows").append(...hashtags.map((each, place) => element("tr", {}, cells(
  element("button.link", { onclick: () => showHashtag(place) }, `#${each.hashtag}`),
  whole(each.total), whole(each.last_hour), withRange(each.predicted, each)))));
if (hashtags.length) showHashtag(0);

byId("cascade-section").hidden = !cascades.length;
byId("cascade-rows").append(...cascades.slice(0, CASCADES_LISTED).map((each) => element("tr", {}, cells(
  [
    each.owner !== null && element("button.link", { onclick: () => select(each.owner) }, nameOf(each.owner)),
    " ",
    element("time.soft", {}, moment(each.times[0]).slice(0, 16).replace("T", " ")),
    element("div", {}, each.text),
  ],
  whole(each.observed_size), withRange(each.predicted_size, each)))));

// A file with no reshares gives no influence to plot.
if (!cascades.length) byId("height").value = accounts.followers.some(Boolean) ? "followers" : "posts";
let typing;
byId("filters").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(applyFilters, 120);
};
byId("filters").onsubmit = (event) => {
  event.preventDefault();
  applyFilters();
  byId("names").firstChild?.click();
};
applyFilters();
byId("scatter").on("plotly_click", ({ points }) => select(plotted[points[0].pointIndex]));
select(0, { reveal: false });
