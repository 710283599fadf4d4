// Starts the page's parts. shared.js is loaded before it, and its names are global.
import "./lookup.js";
import "./examples.js";
import "./files.js";

for (const box of document.querySelectorAll(".drop")) {
  box.addEventListener("dragenter", () => box.classList.add("over"));
  for (const type of ["dragleave", "drop"]) box.addEventListener(type, () => box.classList.remove("over"));
}
// A file that misses its box would replace the page, and every card with it.
document.ondragover = document.ondrop = (event) => {
  if (event.dataTransfer.types.includes("Files") && !event.target.closest(".drop")) event.preventDefault();
};
