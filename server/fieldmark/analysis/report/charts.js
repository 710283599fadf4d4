
// What the report's sections share: its data, and how they draw and word it.
const { accounts, texts, models, classes, groups, tagged, ranking, cascades, hashtags } = JSON.parse(byId("data").textContent);

const colourOf = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const moment = (seconds) => new Date(1000 * seconds).toISOString().slice(0, 19);
const timeOf = (seconds) => element("time.soft", {}, moment(seconds).slice(0, 16).replace("T", " "));
const cells = (...contents) => contents.map((content) => element("td", {}, content));
const nameOf = (row) => accounts.name[row] || handleOf(row) || accounts.id[row] || "Unnamed";
const handleOf = (row) => accounts.screen_name[row] && `@${accounts.screen_name[row]}`;
// Plotly reads some HTML in its labels.
const asLabel = (text) => text.slice(0, 60).replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);

const EXCERPT = 280;

function focusOn(node) {
  if (node.tabIndex < 0) node.tabIndex = -1;
  node.focus();
}

/** A post or a bio. A long one shows its start, and the rest on request. */
function longText(selector, text) {
  const node = element(selector, { dir: "auto" }, text), letters = text.length > EXCERPT ? [...text] : [];
  if (letters.length <= EXCERPT) return node;
  const showAll = () => {
    node.replaceChildren(text);
    focusOn(node);
  };
  node.replaceChildren(`${letters.slice(0, EXCERPT).join("")}… `, element("button.link", { onclick: showAll }, "Show all"));
  return node;
}

/** A plot of another `subject` starts anew, or Plotly would reset its zoom to the first one's range. */
function draw(id, subject, traces, { xaxis, yaxis, ...layout }, { displayModeBar = false, events = {} } = {}) {
  const plot = byId(id), axis = { gridcolor: "#ecede8", zeroline: false, automargin: true };
  const common = {
    font: { family: getComputedStyle(document.body).fontFamily, color: colourOf("soft") },
    margin: { t: 10, r: 12, b: 10, l: 10 },
    showlegend: false,
    uirevision: subject,
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ...yaxis },
  };
  const modeBarButtons = [["zoom2d", "pan2d", "resetScale2d"]];
  const config = { responsive: true, displaylogo: false, displayModeBar, modeBarButtons };
  if (plot.layout?.uirevision === subject) return Plotly.react(plot, traces, { ...common, ...layout }, config);
  Plotly.newPlot(plot, traces, { ...common, ...layout }, config);
  for (const [name, handle] of Object.entries(events)) plot.on(name, handle);
}

/** Fills `list` a page at a time, and shows the button `more` while any are left. */
function paged(list, more, items, render, size) {
  list.replaceChildren();
  more.onclick = () => {
    const added = items.slice(list.children.length, list.children.length + size).map(render);
    list.append(...added);
    const isLast = list.children.length === items.length;
    if (isLast && document.activeElement === more && added.length) focusOn(added[0]); // The button is about to go.
    more.hidden = isLast;
    more.textContent = `Show ${whole(Math.min(size, items.length - list.children.length))} more`;
  };
  more.onclick();
}
