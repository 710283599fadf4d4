
// The table of the most influential accounts, with the authors whom only reshares name.
const RANKED_LISTED = 10;

function rankedRow({ name, row, reach }) {
  const who = row === null
    ? [element("bdi", {}, name), element("small.soft", {}, "not in this data")]
    : [
      element(`button.link.key.${roles[row] || "human"}`, { onclick: () => select(row, { takeFocus: true }) }, element("bdi", {}, name)),
      element("small.soft", {}, [CLASS_NAMES[roles[row]], accounts.only_reshared[row] && "only reshared"].filter(Boolean).join(", ")),
    ];
  const stated = byId("ranking-stated") ? [whole(reach.reshares + reach.unseen)] : [];
  const byResharing = reach.total - reach.originals - reach.reshares - reach.unseen;
  return element("tr", {}, cells(who, whole(reach.originals), whole(reach.reshares), ...stated, whole(byResharing), whole(reach.total)));
}

byId("ranking-section").hidden = !ranking.length;
paged(byId("ranking-rows"), byId("more-ranked"), ranking, rankedRow, RANKED_LISTED);
