import { get, post } from "./api.js";
import { byId, element } from "./dom.js";
import { cardParts, resultParts } from "./results.js";
import { showHeat, showImage } from "./viewer.js";

const [results, problem] = ["results", "problem"].map(byId);
let current = null; // the file on show
let newest = null; // the file chosen last, which may still be loading
let suggestions = [];

const reporting = (action) => async (...values) => {
  problem.hidden = true;
  try {
    await action(...values);
  } catch (error) {
    problem.textContent = error.message[0].toUpperCase() + error.message.slice(1);
    problem.hidden = false;
  }
};

async function open(file, name = file.name) {
  newest = file;
  const preview = await (await post("v1/preview", file)).blob();
  if (file !== newest) return;
  current = file;
  results.replaceChildren();
  await showImage(preview, name);
  byId("question").focus({ preventScroll: true });
}

async function explain(article, file, question) {
  for (const other of results.children) other.classList.toggle("shown", other === article);
  showHeat(null);
  if (!question) return;
  const heat = await (await post("v1/explain", file, question)).blob();
  if (article.isConnected && article.classList.contains("shown")) showHeat(heat);
}

async function ask(question) {
  if (!current) throw new Error("Choose an image first, or try the sample.");
  const file = current;
  const heading = element("div", { className: "line" }, element("p", { className: "asked" }, question));
  const article = element("article", {}, heading, element("h2", {}, "…"));
  results.prepend(article);
  results.scrollTop = 0;
  const response = await post("v1/ask", file, question).catch((error) => {
    article.remove();
    throw error;
  });
  const result = await response.json();
  article.className = result.abstained ? "doubtful" : "answered";
  article.replaceChildren(heading, ...resultParts(result));
  const onclick = reporting(() => explain(article, file, question));
  if (!result.unfamiliar) heading.append(element("button", { className: "plain", onclick }, "Heat map"));
  if (article === results.firstChild) await explain(article, file, result.abstained ? null : question);
}

const openFirst = reporting((files) => files.length && open(files[0]));

byId("ask").onsubmit = reporting((event) => {
  event.preventDefault();
  const question = byId("question").value;
  if (current) byId("ask").reset();
  return ask(question);
});
byId("sample").onclick = reporting(async () => {
  await open(await (await get("v1/sample")).blob(), "Sample: head CT");
  if (suggestions.length) await ask(suggestions[0]);
});
byId("file").onchange = ({ target }) => {
  openFirst([...target.files]);
  target.value = "";
};
for (const button of document.querySelectorAll("[data-pick]")) button.onclick = () => byId("file").click();
byId("show-card").onclick = () => byId("card").showModal();
document.onpaste = (event) => openFirst(event.clipboardData.files);
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") openFirst(event.dataTransfer.files);
};

reporting(async () => {
  const model = await (await get("v1/model")).json();
  suggestions = model.questions;
  const chip = (question) => element("button", { onclick: reporting(() => ask(question)) }, question);
  byId("suggestions").replaceChildren(...suggestions.map(chip));
  byId("card").lastElementChild.replaceChildren(...cardParts(model.card));
})();
