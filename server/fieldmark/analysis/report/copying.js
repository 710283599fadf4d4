
// The buttons that copy the results and the methods. A browser may refuse the clipboard.
for (const button of document.querySelectorAll("[data-copies]")) {
  button.onclick = async () => {
    const source = byId(button.dataset.copies);
    getSelection().selectAllChildren(source);
    button.textContent = await navigator.clipboard.writeText(source.innerText).then(() => "Copied", () => "Selected: press Ctrl-C");
  };
}
