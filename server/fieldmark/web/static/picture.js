// Checks a picture that the user has chosen, and shrinks it to what the models see.
import { graphql } from "./requests.js";

const QUERY = "query ($avatar: String!) { answer: classify(account: { avatar: $avatar }) { picture notes } }";
const MAX_PICTURE_BYTES = 10 * 2 ** 20;

function inBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1]);
    reader.onerror = () => reject(new Error("the browser cannot open it"));
    reader.readAsDataURL(file);
  });
}

/** Gives `{ name, avatar }`, which is small enough for the tab to remember. Throws if it cannot be used. */
export async function pictureOf(file) {
  if (!file.size) throw new Error("it is empty");
  if (file.size > MAX_PICTURE_BYTES) throw new Error("it is over 10 MB");
  const { picture, notes } = await graphql(QUERY, { avatar: await inBase64(file) });
  if (!picture) throw new Error(notes[0]?.replace(/^[^:]*: /, "") ?? "it is not a picture");
  return { name: file.name, avatar: picture.split(",")[1] };
}
