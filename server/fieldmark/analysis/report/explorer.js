
// The plot of accounts, with its search and filters.
const ROLES = ["brand", "female", "male"];
const LISTED_AT_FIRST = 12, MATCHES_LISTED = 200;
const MAX_SVG_POINTS = 2000; // Beyond this, dots are drawn with WebGL.

const allRows = accounts.id.map((_, row) => row);
const modelNamed = (name) => models.find((model) => model.name === name);
// A user's model may replace a shipped one, and have other labels.
const roles = modelNamed("role").label.map((label) => (ROLES.includes(label) ? label : ""));
const botScores = new Map(modelNamed("bot").classes).get("bot") ?? allRows.map(() => null);
const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

let searchable, rowsByHashtag, selected, query = "", matching = [], plotted = [];

/** Lower is better: the handle or id itself, the name itself, their starts, within them, elsewhere. */
function matchRank({ id, handle, name }, query) {
  const bare = query.replace(/^@/, "");
  const tests = [
    handle === bare || id === query,
    handle.split(/[@.]/)[0] === bare,
    name === query,
    handle.startsWith(bare),
    ` ${name}`.includes(` ${query}`),
    handle.includes(bare) || name.includes(query),
    true,
  ];
  return tests.indexOf(true);
}

/** As the posts' hashtags were folded for Groups. Unlike the rest of a search, it keeps accents. */
const hashtagKey = (text) => text.normalize("NFKC").replace(/^#/, "").replaceAll("İ", "i").toLowerCase();
const isHashtag = (word) => /^[#＃]./.test(word);

/** A word with # finds the accounts in that hashtag's group. Any other may be anywhere in an account. */
function search(rows, typed) {
  rowsByHashtag ??= new Map(tagged.map(([name, own]) => [hashtagKey(name), own]));
  const inGroups = typed.split(" ").filter(isHashtag).map((word) => new Set(rowsByHashtag.get(hashtagKey(word))));
  const members = rows.filter((row) => inGroups.every((group) => group.has(row)));
  const query = folded(typed.split(" ").filter((word) => !isHashtag(word)).join(" "));
  if (!query) return members;
  searchable ??= allRows.map((row) => {
    const [id, handle, name] = [accounts.id[row], accounts.screen_name[row], accounts.name[row]].map(folded);
    const rest = folded([accounts.bio[row], ...accounts.hashtags[row]].join(" #"));
    return { id, handle, name, all: `${id} @${handle} ${name} ${rest}` };
  });
  const words = query.split(" ");
  const found = members.filter((row) => words.every((word) => searchable[row].all.includes(word)));
  const ranks = new Map(found.map((row) => [row, matchRank(searchable[row], query)]));
  return found.sort((one, other) => ranks.get(one) - ranks.get(other));
}

function applyFilters() {
  const chosen = new FormData(byId("filters")).getAll("role"), leastBot = byId("least-bot").value / 100;
  const withReshared = byId("with-reshared").checked;
  query = byId("search").value.trim().replace(/\s+/g, " ");
  const allowed = allRows.filter((row) => chosen.includes(roles[row]) && botScores[row] >= leastBot && (withReshared || !accounts.only_reshared[row]));
  matching = query ? search(allowed, query) : allowed;
  drawAccounts(matching);
  byId("least-bot-shown").value = `${byId("least-bot").value}%`;
  listAccounts();
}

/** The matching accounts that the plot shows, or null if it is not zoomed in on some of them. */
function rowsInView() {
  const { xaxis, yaxis } = byId("scatter").layout, heights = accounts[byId("height").value];
  const isWithin = (value, { range: [low, high] }) => low <= value && value <= high;
  const rows = plotted.filter((row) => isWithin(botScores[row], xaxis) && isWithin(Math.log10(Math.max(heights[row], 1)), yaxis));
  return rows.length < plotted.length ? rows : null;
}

function listAccounts() {
  const inView = rowsInView(), rows = query && !inView?.length ? matching : inView ?? matching, absent = matching.length - plotted.length;
  const isRanked = !query || query.split(" ").every(isHashtag);
  const count = inView
    ? `${counted(inView.length, "account")} in view, of ${whole(matching.length)}.`
    : `${counted(rows.length, "account")}${absent ? `, ${whole(absent)} with no place on this plot` : ""}.`;
  byId("matches").textContent = count + (rows.length < 2 ? "" : isRanked ? " The most influential first:" : " The best matches first:");
  const button = (row) => element(`button.key.${roles[row] || "human"}`,
    { value: row, ariaPressed: row === selected, onclick: () => select(row) },
    element("bdi", {}, nameOf(row).slice(0, 40)),
    query && accounts.name[row] && handleOf(row) && [" ", element("bdi.soft", {}, handleOf(row).slice(0, 40))]);
  paged(byId("names"), byId("more-names"), rows, button, query ? MATCHES_LISTED : LISTED_AT_FIRST);
  byId("names").scrollTop = 0;
}

function drawAccounts(rows) {
  const measure = byId("height").value, heights = accounts[measure];
  plotted = rows.filter((row) => botScores[row] !== null && heights[row] !== null);
  const many = plotted.length > MAX_SVG_POINTS;
  // One trace in order of rank, so that no class is painted over another.
  const dots = {
    type: many ? "scattergl" : "scatter",
    mode: "markers",
    x: Float32Array.from(plotted, (row) => botScores[row]),
    y: Float32Array.from(plotted, (row) => Math.max(heights[row], 1)),
    text: plotted.map((row) => asLabel(nameOf(row))),
    hovertemplate: "%{text}<br>bot %{x:.0%} · %{y:,.3~r}<extra></extra>",
    hoverlabel: { bgcolor: "white" },
    marker: {
      color: Uint8Array.from(plotted, (row) => ROLES.indexOf(roles[row]) + 1),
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
    annotations: pointer(),
  };
  const events = {
    plotly_click: ({ points }) => select(plotted[points[0].pointIndex]),
    plotly_relayout: (changes) => "annotations" in changes || listAccounts(),
  };
  draw("scatter", measure, [dots], layout, { displayModeBar: true, events });
}

function pointer() {
  if (!plotted.includes(selected)) return [];
  const y = Math.log10(Math.max(accounts[byId("height").value][selected], 1));
  const x = botScores[selected];
  const look = { ax: x < 0.5 ? 70 : -70, ay: -14, bgcolor: "white", arrowwidth: 1, standoff: 4 };
  return [{ x, y, text: asLabel(nameOf(selected).slice(0, 24)), ...look }];
}

function select(row, { reveal = true, takeFocus = false } = {}) {
  selected = row;
  showAccount(row);
  for (const button of byId("names").children) button.ariaPressed = Number(button.value) === row;
  Plotly.relayout("scatter", { annotations: pointer() });
  if (reveal) byId("account").scrollIntoView({ block: "nearest" });
  if (takeFocus) byId("account").focus();
}

// A file with no reshares gives no influence to plot.
if (!ranking.length) byId("height").value = accounts.followers.some(Boolean) ? "followers" : "posts";
let typing;
byId("filters").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(applyFilters, 120);
};
byId("filters").onsubmit = (event) => {
  event.preventDefault();
  clearTimeout(typing);
  applyFilters();
  byId("names").firstChild?.click();
};
applyFilters();
select(0, { reveal: false });
