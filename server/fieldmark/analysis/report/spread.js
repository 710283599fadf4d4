
// The hashtags and the cascades.
const CASCADES_LISTED = 10, HOUR = 3600;

const withRange = (middle, { low, high }) => middle === null
  ? element("span.soft", {}, "none")
  : [whole(middle), " ", element("span.range.soft", {}, `(${whole(low)}–${whole(high)})`)];

function finalSize(cascade) {
  const why = (text) => element("small.soft", {}, text), size = cascade.predicted_size;
  if (cascade.basis === "none") return [withRange(null, cascade), why("no count to go on")];
  if (cascade.basis === "undated_count") return [whole(size), why("or more: its count has no date")];
  return cascade.low === cascade.high ? whole(size) : withRange(size, cascade);
}

/**
 * The hours to show: one range, or two if the posts are a sliver of the whole, far from its end.
 * A few much older posts are left out until a double-click.
 */
function shownSpans({ times, counts }) {
  let sum = 0;
  const running = counts.map((count) => (sum += count)), end = times.at(-1), margin = 3 * HOUR;
  const [first, last] = [0.02, 0.98].map((share) => times[running.findIndex((seen) => seen >= share * sum)]);
  const isSliver = (from, to) => to - from + 2 * margin < (end - times[0]) / 4;
  const padded = (from, to) => [from - HOUR - (to - from) / 50, to + HOUR + (to - from) / 50].map(moment);
  if (isSliver(first, end)) return [padded(first - margin, end)];
  if (isSliver(first, last)) return [padded(first - margin, last + margin), padded(end - 2 * margin, end)];
  return [padded(times[0], end)];
}

function showHashtag(chosen) {
  const { times, counts, predicted, low, high, note } = hashtags[chosen];
  [...byId("hashtag-rows").children].forEach((row, place) => row.classList.toggle("chosen", place === chosen));
  const x = times.map(moment), accent = colourOf("accent");
  const seen = {
    x: x.slice(0, -1), y: counts.slice(0, -1), name: "posts", mode: x.length < 30 ? "lines+markers" : "lines",
    fill: "tozeroy", line: { color: accent, width: 1.5 }, fillcolor: colourOf("wash"),
  };
  // Between collections the count is not zero, but unknown.
  if (note === "collection_gap" || note === "dates_only") Object.assign(seen, { mode: "markers", fill: "none", y: seen.y.map((count) => count || null) });
  const partial = { x: x.slice(-1), y: counts.slice(-1), name: "so far", mode: "markers", marker: { color: accent, size: 9, symbol: "circle-open" }, cliponaxis: false };
  const coming = predicted !== null && {
    x: x.slice(-1), y: [predicted], mode: "markers", name: "forecast", marker: { color: colourOf("bot"), size: 9 }, cliponaxis: false,
    error_y: { array: [high - predicted], arrayminus: [predicted - low], symmetric: false, color: colourOf("bot") },
  };
  const [range, ending] = shownSpans(hashtags[chosen]);
  const layout = {
    xaxis: { type: "date", range, domain: [0, ending ? 0.72 : 1] },
    yaxis: { rangemode: "tozero", title: { text: "Posts per hour" } },
    showlegend: true,
    legend: { orientation: "h", y: 1.12 },
    ...(ending && { xaxis2: { type: "date", range: ending, domain: [0.78, 1], nticks: 2, gridcolor: "#ecede8" } }),
  };
  const atEnd = [ending && { ...seen, showlegend: false }, partial, coming].filter(Boolean);
  draw("volume", `hashtag ${chosen}`, [seen, ...atEnd.map((trace) => ({ ...trace, xaxis: ending ? "x2" : "x" }))], layout);
}

byId("hashtag-section").hidden = !hashtags.length;
byId("hashtag-rows").append(...hashtags.map((each, place) => element("tr", {}, cells(
  element("button.link", { dir: "auto", onclick: () => showHashtag(place) }, `#${each.hashtag}`),
  whole(each.total), ...(each.predicted === null ? [] : [whole(each.last_hour), withRange(each.predicted, each)])))));
if (hashtags.length) showHashtag(0);

byId("cascade-section").hidden = !cascades.length;
paged(byId("cascade-rows"), byId("more-cascades"), cascades, (each) => element("tr", {}, cells(
  [
    each.owner === null
      ? each.author && element("bdi", {}, `@${each.author}`)
      : element("button.link", { dir: "auto", onclick: () => select(each.owner, { takeFocus: true }) }, nameOf(each.owner)),
    " ",
    timeOf(each.times[0]),
    longText("div", texts[each.text]),
  ],
  whole(each.observed_size - 1),
  each.stated_reshares === null ? "–" : whole(each.stated_reshares),
  [finalSize(each)].flat(2))), CASCADES_LISTED);
