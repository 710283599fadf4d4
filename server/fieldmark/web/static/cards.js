// The frame of a result: a spinner while it is worked on, and then the result or why it failed.

const CAUSES = {
  NO_SUCH_ACCOUNT: "No such account",
  NO_NETWORK: "No network",
  RATE_LIMITED: "Rate limit reached",
  SERVER_DOWN: "The server is down",
  BAD_HANDLE: "Not a handle",
  NOT_ALLOWED: "Access refused",
  PRIVATE_ADDRESS: "A private address",
  LOOKUP_FAILED: "The lookup failed",
  BAD_INPUT: "That could not be read",
  UPLOAD_REFUSED: "That could not be uploaded",
};

/** Users' text, in its own direction whatever stands around it. */
export const isolated = (text) => element("bdi", {}, text);
export const button = (kind, text, onclick) => element(`button.${kind}`, { type: "button", onclick }, text);
export const note = (text) => element("p.small.soft", {}, `Note: ${text}`);

export function heading(title, subtitle, before, after) {
  return element("header", {}, before, element("div", {}, element("h3", {}, isolated(title)), element("p.small.soft", {}, subtitle)), after);
}

export const spinner = () => element("div.spinner");

export function failureAlert({ code, message }, subject) {
  return element("div", { role: "alert" },
    element("header", {}, element("h3", {}, CAUSES[code] ?? "Something went wrong")),
    element("p", {}, subject && [element("b", {}, isolated(subject)), ": "], message));
}

export function dismissButton(subject, onDismissed) {
  const dismiss = button("dismiss", "×", () => {
    removeCard(dismiss.closest(".card"));
    onDismissed?.();
  });
  return Object.assign(dismiss, { ariaLabel: `Dismiss ${subject}` });
}

/** The keyboard's focus moves on, and is not lost with the card. */
export function removeCard(card) {
  const neighbour = card.nextElementSibling ?? card.previousElementSibling;
  const hadFocus = card.contains(document.activeElement);
  const form = byId(card.closest("#reports") ? "dump" : "handle");
  card.remove();
  if (hadFocus) (neighbour?.querySelector("button") ?? form).focus({ preventScroll: !neighbour });
}

/** Replaces the children of `part` of a card. If the focus was among them, it goes to the card. */
export function redraw(part, ...children) {
  const hadFocus = part.contains(document.activeElement);
  part.replaceChildren(...children);
  if (hadFocus) Object.assign(part.closest(".card"), { tabIndex: -1 }).focus({ preventScroll: true });
}

/** Scrolls only if the card's first part is off the screen, as on a phone, where it is below the forms. */
export function reveal(card) {
  const last = card.querySelector(".verdicts > :first-child > :nth-child(2)") ?? card;
  const isShown = card.getBoundingClientRect().top >= 0 && last.getBoundingClientRect().bottom <= visualViewport.height;
  if (!isShown) card.scrollIntoView({ block: "start" });
}

export class Card {
  #body = element("div");

  constructor(list, subject, doing, action) {
    this.status = element("span", {}, doing);
    this.#body.append(heading(subject, this.status, spinner(), action));
    this.node = element("article.card", { ariaBusy: "true" }, this.#body);
    list.prepend(this.node);
  }

  show(content) {
    redraw(this.#body, content);
    this.node.classList.toggle("failed", content.matches("[role=alert]"));
    this.node.ariaBusy = "false";
  }
}
