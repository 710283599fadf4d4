// Invented profiles to click. They need no network.
import { button } from "./cards.js";
import { describe } from "./profile.js";

const EXAMPLES = {
  "A bakery": {
    name: "Oak Street Bakery",
    screenName: "oakstreetbakes",
    description: "Bread daily from 7. Order our cakes online",
    posts: "Rye is back on our shelves this week\nWe are closed on Monday. See you on Tuesday!",
    followersText: "1.2K",
    followingText: "95",
  },
  "A birder": {
    name: "Maria Quill",
    screenName: "mariaquill",
    description: "Teacher, mum of two, always out with my binoculars",
    posts: "I finally saw the kingfisher this morning 😍\nMy daughter has hidden my boots again",
    followersText: "310",
    followingText: "280",
  },
};

byId("examples").append(...Object.entries(EXAMPLES).map(([name, profile]) => button("example", name, () => describe(profile))));
