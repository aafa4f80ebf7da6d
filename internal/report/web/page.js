// What every page has: the theme, and commands to copy.

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function switchTheme() {
  const root = document.documentElement;
  const current = root.dataset.theme || (prefersDark.matches ? "dark" : "light");
  root.dataset.theme = current === "dark" ? "light" : "dark";
}

/** @param {HTMLButtonElement} button */
function copyCommand(button) {
  const code = /** @type {HTMLElement} */ (button.previousElementSibling);
  // Where the browser keeps the clipboard from the page, the command is at least selected.
  /** @type {Selection} */ (getSelection()).selectAllChildren(code);
  navigator.clipboard.writeText(code.innerText).then(() => (button.textContent = "Copied"), () => (button.textContent = "Selected"));
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

/** A folder that was downloaded from a CI job is no longer where its commands say. */
function rewordCommandsIfMoved() {
  if (location.protocol !== "file:") {
    return;
  }
  const written = /** @type {HTMLElement} */ (document.querySelector("main")).dataset.dir || "";
  const folder = decodeURIComponent(location.pathname).replace(/\/[^/]*$/, "");
  if (folder.endsWith(`/${written.replace(/^(\.*\/)+|\/$/g, "")}`)) {
    return;
  }
  for (const code of document.querySelectorAll("code")) {
    const { verb, subdir } = code.dataset;
    if (verb) {
      const path = subdir ? `${folder}/${subdir}` : folder;
      code.textContent = `zabotage ${verb} '${path.replace(/'/g, "'\\''")}'`;
    }
  }
}

byId("theme").hidden = false;
byId("theme").addEventListener("click", switchTheme);
for (const button of document.querySelectorAll("button")) {
  if (button.matches(".copy")) {
    button.hidden = false;
    button.addEventListener("click", () => copyCommand(button));
  }
}
addEventListener("DOMContentLoaded", rewordCommandsIfMoved);
