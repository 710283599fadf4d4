
// Shares by hashtag, by day and by column, and two groups side by side.
const groupings = Map.groupBy(groups, (group) => group.by);
const groupName = ({ by, name }) => (by === "hashtag" && !name.startsWith("#") ? `#${name}` : name);
const markedName = (group) => groupName(group) + (group.is_widened ? " †" : "");
const points = (share) => (100 * share).toLocaleString("en", { maximumFractionDigits: 0, signDisplay: "exceptZero" }).replace("-", "−");

const listedGroups = () => {
  const own = groupings.get(byId("group-by").value);
  return own[0].by === "day" ? own.toSorted((one, other) => one.name.localeCompare(other.name, "en", { numeric: true })) : own;
};
const figuresOf = (group) => group[`of_${byId("group-of").value}`];

/** A figure is a share with its interval, or the reason that there is none. */
function figureCell(group, place) {
  const figure = figuresOf(group)[place], count = group.with_label[place];
  if (!Array.isArray(figure)) {
    const labelled = count !== null && byId("group-of").value === "accounts" && `${whole(count)} with this label`;
    return element("td.soft", { title: `No figure: ${figure}.` }, "no figure", labelled && element("small", {}, labelled));
  }
  const [share, low, high] = figure;
  const range = low === high ? "counted" : `${Math.round(100 * low)}–${Math.round(100 * high)}%`;
  return element("td", {}, low === high && share % 1 === 0 ? `${100 * share}%` : percent(share), element("small.soft", {}, range));
}

/** As in differences.csv: the two margins are added in squares. */
function differenceCell(one, other) {
  if (!Array.isArray(one) || !Array.isArray(other)) return element("td.soft", {}, "no figure");
  const value = one[0] - other[0];
  const low = value - Math.hypot(one[0] - one[1], other[2] - other[0]);
  const high = value + Math.hypot(one[2] - one[0], other[0] - other[1]);
  if (low === high) return element("td", {}, points(value), element("small.soft", {}, "counted"));
  return element(low > 0 || high < 0 ? "td.clear" : "td", {}, points(value), element("small.soft", {}, `${points(low)} to ${points(high)}`));
}

function compareGroups() {
  const own = listedGroups(), pair = ["first-group", "second-group"].map((id) => own[byId(id).selectedIndex]);
  byId("comparison").hidden = own.length < 2;
  if (own.length < 2) return;
  ["first-name", "second-name"].forEach((id, place) => (byId(id).textContent = markedName(pair[place])));
  byId("comparison-rows").replaceChildren(...classes.map(({ title }, place) => element("tr", {},
    element("th", { scope: "row" }, title),
    pair.map((group) => figureCell(group, place)),
    differenceCell(...pair.map((group) => figuresOf(group)[place])))));
}

function showGroups() {
  byId("group-rows").replaceChildren(...listedGroups().map((group) => element("tr", {},
    element("th", { scope: "row" }, element("bdi", {}, markedName(group))),
    cells(whole(group[byId("group-of").value])),
    classes.map((_, place) => figureCell(group, place)))));
  byId("group-widened").hidden = !listedGroups().some((group) => group.is_widened);
  byId("group-size").textContent = byId("group-of").selectedOptions[0].text;
  compareGroups();
}

function chooseGrouping() {
  const own = listedGroups(), largest = groupings.get(byId("group-by").value);
  ["first-group", "second-group"].forEach((id, rank) => {
    byId(id).replaceChildren(...own.map((group) => element("option", { selected: group === largest[rank] }, groupName(group))));
  });
  showGroups();
}

byId("group-section").hidden = !groups.length;
if (groups.length) {
  byId("group-by").append(...[...groupings.keys()].map((by) => element("option", { value: by }, by)));
  byId("group-head").append(...classes.map(({ title }) => element("th", {}, title)));
  byId("group-by").onchange = chooseGrouping;
  byId("group-of").onchange = showGroups;
  byId("first-group").onchange = byId("second-group").onchange = compareGroups;
  chooseGrouping();
}
