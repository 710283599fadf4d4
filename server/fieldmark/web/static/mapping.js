// The form that shows which column became which field, and makes the report again with corrections.
import { button, failureAlert, isolated } from "./cards.js";
import { graphql } from "./requests.js";

export const MAPPING = `id choices { columns { field column } dateOrder encoding hasHeader per by countedAt }
  layouts { files paths format hasHeader remarks columns { name field looksLike values }
    choices { columns { field column } dateOrder encoding hasHeader } }`;
const REMAKE = "mutation ($id: ID!, $choices: ChoicesInput!) { answer: remakeReport(id: $id, choices: $choices) { id } }";

const FIELDS = {
  "The post": {
    text: "Post’s text",
    post_id: "Post’s id",
    posted_at: "Time of posting",
    reshare_of: "Reshared post’s id",
    is_reshare: "Whether it is a reshare",
    reshares: "Number of reshares",
  },
  "The account": {
    screen_name: "Handle",
    name: "Display name",
    user_id: "Account’s id",
    description: "Bio",
    pronouns: "Pronouns",
    followers: "Followers",
    following: "Following",
    post_count: "Number of posts",
    user_like_count: "Number of likes given",
    listed_count: "Number of lists",
    user_created_at: "Date joined",
    observed_at: "Time collected",
    declared_bot: "Network’s bot flag",
  },
};
const SETTINGS = {
  dateOrder: [
    "Order of dates",
    { "": "As the file shows", dmy: "Day first: 31/01", mdy: "Month first: 01/31", ymd: "Year first: 24/01/31" },
  ],
  encoding: ["Encoding", {
    "": "UTF-8",
    "utf-16": "UTF-16",
    cp1252: "Western (1252)",
    mac_roman: "Western (Mac)",
    cp1250: "Central European (1250)",
    cp1251: "Cyrillic (1251)",
    cp1253: "Greek (1253)",
    cp1254: "Turkish (1254)",
    cp1255: "Hebrew (1255)",
    cp1256: "Arabic (1256)",
    cp1257: "Baltic (1257)",
    cp1258: "Vietnamese (1258)",
    cp874: "Thai (874)",
    cp932: "Japanese (Shift JIS)",
    cp949: "Korean (949)",
    gb18030: "Chinese (GB18030)",
    cp950: "Chinese (Big5)",
  }],
};
const PER = { "": "As the file shows", author: "An author", row: "A row" };
const UNREAD = "not read"; // In place of a format.

const optionsOf = (labels) => Object.entries(labels).map(([value, label]) => new Option(label, value));

/** A value that is not among the options, such as a rare field, is added under its own name. */
function select(options, value) {
  const node = element("select", {}, options);
  if (![...node.options].some((option) => option.value === value)) node.append(new Option(value, value));
  return Object.assign(node, { value });
}

function fieldSelect(field) {
  const groups = Object.entries(FIELDS).map(([label, fields]) => element("optgroup", { label }, optionsOf(fields)));
  return select([new Option("Not read", ""), ...groups], field);
}

const isNumber = (cell) => /^-?[\d.,]+$/.test(cell);
const isData = (cell) => /^(@|https?:|\d{4}-\d|\d\d?[/.]\d\d?[/.]|\d{7})|(\S+\s+){6}/.test(cell);

/** Only a first guess, which the user sees and can change. Most tables have a header. */
function looksLikeHeader(columns) {
  const rows = columns.map(({ values }) => values.map((cell) => cell.trim()));
  if (rows.every(([first], place) => first === String(place))) return true; // pandas' own names.
  if (rows.some(([first, ...others]) => !isNumber(first) && others.length && others.every(isNumber))) return true;
  return !rows.some(([first, ...others]) => isData(first) || others.includes(first) || (isNumber(first) && others.every(isNumber)));
}

/** `rows()` gives each column's name, its field so far and its chosen one. */
function columnsEditor({ hasHeader, columns, choices }) {
  const isUnread = !columns.some(({ field }) => field);
  const isHeader = element("input", { type: "checkbox", checked: choices.hasHeader || (!hasHeader && isUnread && looksLikeHeader(columns)) });
  const hasBox = !hasHeader || choices.hasHeader;
  const skipsFirst = () => !hasHeader && isHeader.checked;
  const isTakenBack = () => choices.hasHeader && !isHeader.checked;
  const selects = columns.map(({ field }) => fieldSelect(field ?? ""));
  const list = element("div.columns");
  // Columns go by position if a heading is repeated, or if the last is blank: R gives its rows' names none, which shifts them all.
  const headings = columns.map(({ values }) => values[0]?.trim().toLowerCase());
  const areClear = new Set(headings).size === headings.length && headings.at(-1) !== "";
  const nameOf = ({ name, values }) => (skipsFirst() && areClear && /^\p{L}.{0,99}$/u.test(values[0].trim()) ? values[0].trim() : name);

  function draw() {
    list.replaceChildren(...columns.map((column, place) => {
      const title = /^\d+$/.test(nameOf(column)) ? `Column ${column.name}` : nameOf(column);
      const values = column.values.slice(Number(skipsFirst())).filter(Boolean).flatMap((value) => [" · ", isolated(value)]).slice(1);
      selects[place].ariaLabel = `Field for ${title}`;
      return element("div.column", {},
        element("div", {},
          element("b", {}, isolated(title)),
          column.looksLike && element("span.alarm", {}, ` looks like ${column.looksLike}`),
          element("span.values.soft", {}, values)),
        selects[place]);
    }));
  }
  draw();
  isHeader.onchange = draw;
  list.onchange = ({ target }) => {
    for (const other of selects) if (other !== target && other.value === target.value) other.value = ""; // A field has one column.
  };
  return {
    node: element("div", {}, hasBox && element("label.tick", {}, isHeader, "The first row names the columns"), list),
    hasHeader: () => isHeader.checked && selects.some(({ value }) => value),
    rows: () => columns.map((column, place) => ({
      name: isTakenBack() ? String(place + 1) : nameOf(column),
      before: isTakenBack() ? "" : column.field ?? "",
      after: selects[place].value,
    })),
  };
}

/** For a file whose columns cannot be listed until one of them is known, such as nested Parquet. */
function typedColumnEditor() {
  const name = element("input", { dir: "auto", autocapitalize: "none", placeholder: "such as message.body" });
  const field = fieldSelect("text");
  return {
    node: element("div.settings", {}, element("label.field", {}, "A column’s name", name), element("label.field", {}, "Its field", field)),
    hasHeader: () => null,
    rows: () => (name.value.trim() ? [{ name: name.value.trim(), before: "", after: field.value }] : []),
  };
}

/** The earlier choices, with those of the rows that were changed. Any change fixes the other fields too, since some were guessed. */
function chosenColumns(earlier, rows) {
  const changed = rows.filter(({ before, after }) => before !== after);
  const columns = new Map(earlier.map(({ field, column }) => [field, column]));
  const isOffered = (field) => Object.values(FIELDS).some((fields) => field in fields);
  for (const { name, after } of changed.length ? rows : []) {
    if (isOffered(after) && rows.filter((row) => row.after === after).length === 1) columns.set(after, name);
  }
  for (const { before } of changed) if (before) columns.set(before, rows.find(({ after }) => after === before)?.name ?? "");
  for (const { name, after } of changed) if (after) columns.set(after, name);
  return [...columns].map(([field, column]) => ({ field, column }));
}

/** The choices for the files that are read in one way. `chosen()` gives them as the API takes them. */
function layoutEditor(layout) {
  const { files, format, remarks, columns, choices } = layout;
  const editor = columns.length ? columnsEditor(layout) : format === UNREAD ? typedColumnEditor() : null;
  const settings = Object.entries(SETTINGS).map(([name, [label, labels]]) => [name, label, select(optionsOf(labels), choices[name] ?? "")]);
  return {
    node: element("fieldset.layout", {},
      element("legend.small", {}, element("b", {}, isolated(files)), ` · ${format}`),
      remarks.map((remark) => element("p.small.soft", {}, `Note: ${remark}`)),
      editor?.node,
      element("div.settings", {}, settings.map(([, label, node]) => element("label.field", {}, label, node)))),
    chosen: () => ({
      columns: chosenColumns(choices.columns, editor?.rows() ?? []),
      hasHeader: editor?.hasHeader(),
      ...Object.fromEntries(settings.map(([name, , { value }]) => [name, value || null])),
    }),
  };
}

export function mappingForm({ id, choices, layouts: found }, onRemade) {
  const layouts = found.length ? found : [{ files: "All files", format: UNREAD, remarks: [], columns: [], choices }];
  const editors = layouts.map(layoutEditor);
  const per = select(optionsOf(PER), choices.per ?? "");
  const countedAt = element("input", { value: choices.countedAt ?? "", placeholder: "if known, such as 2024-05-13 18:00" });
  const names = new Set(layouts.flatMap(({ columns }) => columns.map(({ name }) => name)));
  const suggestions = element("datalist", { id: `columns-${id}` }, [...names].map((name) => new Option(name)));
  // Typed, since a network's own format has fields to group by, but no columns to list.
  const by = element("input", { value: choices.by[0] ?? "", dir: "auto", placeholder: "a column, such as lang", autocapitalize: "none" });
  by.setAttribute("list", suggestions.id);
  const trouble = element("div");

  async function remake(chosen) {
    try {
      await graphql(REMAKE, { id, choices: chosen });
      onRemade();
    } catch (error) {
      trouble.replaceChildren(failureAlert(error));
    }
  }

  function onsubmit(event) {
    event.preventDefault();
    // A lone layout's choices go to every file, since a layout lists only the first thousand.
    const reading = editors.length === 1
      ? editors[0].chosen()
      : { byFile: editors.map(({ chosen }, place) => ({ paths: layouts[place].paths, ...chosen() })) };
    remake({ ...reading, per: per.value || null, by: [by.value.trim()].filter(Boolean), countedAt: countedAt.value.trim() || null });
  }

  const hasChoices = [choices, ...layouts.map((each) => each.choices)].flatMap(Object.values).some((choice) => choice === true || choice?.length);
  return element("form", { onsubmit },
    editors.map(({ node }) => node),
    element("div.settings", {},
      element("label.field", {}, "An account is", per),
      element("label.field", {}, "Compare groups by", by),
      element("label.field", {}, "Reshares were counted at (UTC)", countedAt),
      suggestions),
    trouble,
    element("div.actions", {},
      element("button.primary", {}, "Make the report again"),
      hasChoices && button("plain", "Undo my choices", () => remake({}))));
}
