// Who is rating, and which item, belong to this tab alone and are never stored.
let rater = null;
let item = 0;

const total = study.items.length;
const byId = (id) => document.getElementById(id);
const progressOf = (one) => `${total - unanswered(one).length} of ${total} done`;
const reveal = (id) => byId(id).scrollIntoView({ block: "nearest" });

// Strings become text nodes, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function setText(id, text) {
  Object.assign(byId(id), { textContent: text, hidden: !text });
}

function say(message) {
  setText("message", message);
  reveal("footer");
}

function keep() {
  const hadFailed = !byId("unsaved").hidden;
  byId("unsaved").hidden = save(rater);
  if (!hadFailed && !byId("unsaved").hidden) reveal("unsaved");
}

function showKnown() {
  loadAll();
  const buttons = [...raters.values()].filter(hasAnswers).map((one) =>
    element("button", { onclick: () => start(one) }, `Continue as ${one.name} (${progressOf(one)})`),
  );
  byId("known").replaceChildren(...buttons);
}

function showWelcome() {
  rater = null;
  showKnown();
  byId("rating").hidden = true;
  byId("welcome").hidden = false;
  byId("rater").value = "";
  byId("rater").focus();
}

function start(chosen) {
  rater = chosen;
  load(rater);
  byId("who").textContent = rater.name;
  byId("welcome").hidden = true;
  byId("rating").hidden = false;
  keep();
  showItem(unanswered(rater)[0] ?? total - 1);
  if (hasAnswers(rater)) {
    setText("greeting", "Answers were kept under this name. If they are not yours, change the rater.");
  }
  window.scrollTo(0, 0);
  if (!unanswered(rater).length) reveal("footer");
}

function question([name, text]) {
  const choices = study.answers.map(([value, label]) =>
    element("label", {}, element("input", { type: "radio", name, value }), " ", label),
  );
  return element("fieldset", {}, element("legend", {}, element("b", {}, name), ". ", text), ...choices);
}

function showItem(index) {
  item = index;
  const { context, texts } = study.items[item];
  const titles = texts.length > 1 ? ["A", "B"] : ["Continuation"];
  byId("place").textContent = `Item ${item + 1} of ${total}`;
  byId("context").textContent = context;
  byId("texts").replaceChildren(
    ...texts.map((text, n) => element("div", {}, element("h3", {}, titles[n]), element("p", {}, text))),
  );
  byId("questions").replaceChildren(...study.criteria.map(question));
  byId("previous").disabled = item === 0;
  byId("next").disabled = item === total - 1;
  showAnswers();
  const first = byId("questions").firstChild;
  (first.querySelector(":checked") ?? first.querySelector("input")).focus({ preventScroll: true });
  byId("place").scrollIntoView();
}

// Every change of answers, item or rater comes through here, and outdates what was said before.
function showAnswers() {
  const left = unanswered(rater);
  for (const input of byId("questions").querySelectorAll("input")) {
    input.checked = answerTo(rater, item, input.name) === input.value;
  }
  Object.assign(byId("progress"), { max: total, value: total - left.length });
  byId("done").textContent = progressOf(rater);
  byId("unanswered").disabled = !left.length;
  byId("footer").classList.toggle("done", !left.length);
  let ending = "";
  if (!left.length) ending = "All done. Export your answers and send the file back.";
  else if (item === total - 1 && !left.includes(item)) ending = `Items still unanswered: ${left.length}.`;
  setText("ending", ending);
  setText("greeting", "");
  setText("message", "");
}

function answer({ target }) {
  const before = byId("ending").textContent;
  setAnswer(rater, item, target.name, target.value);
  showAnswers();
  keep();
  if (!byId("ending").hidden && byId("ending").textContent !== before) reveal("footer");
}

function exportAnswers() {
  if (!hasAnswers(rater)) return say("There are no answers to export yet.");
  const href = URL.createObjectURL(new Blob([csvOf(rater)], { type: "text/csv" }));
  const download = `answers-${rater.name.replace(/[^\p{L}\p{N}]+/gu, "-")}.csv`;
  element("a", { href, download }).click();
  rater.exported = JSON.stringify(rater.answers);
  const left = unanswered(rater).length;
  say(`Exported ${download}.` + (left ? ` Items still unanswered: ${left}.` : ""));
}

function startAgain() {
  load(rater);
  showAnswers();
  if (!isExported(rater)) return say("Export your answers first, since starting again deletes them.");
  if (!confirm(`Delete the answers of ${rater.name} from this browser? Check that you have the exported file.`)) return;
  Object.assign(rater, { answers: {}, unsaved: {}, exported: "{}" });
  keep();
  showItem(0);
}

function followOtherTab({ key }) {
  if (key !== rater?.key) return;
  load(rater);
  showAnswers();
}

byId("naming").onsubmit = (event) => {
  event.preventDefault();
  loadAll();
  start(raterNamed(byId("rater").value));
};
byId("change").onclick = showWelcome;
byId("questions").onchange = answer;
byId("previous").onclick = () => showItem(item - 1);
byId("next").onclick = () => showItem(item + 1);
byId("unanswered").onclick = () => showItem(unanswered(rater)[0]);
byId("export").onclick = exportAnswers;
byId("restart").onclick = startAgain;
window.onbeforeunload = (event) => {
  if ([...raters.values()].some(isAtRisk)) event.preventDefault();
};
byId("masks").hidden = !/\[(MALE|FEMALE|NEUTRAL)\]/.test(JSON.stringify(study.items));
byId("rater").focus();
// If a local file uses or listens to its storage while loading, Chromium may give it an empty one
// that keeps nothing. Once the browser has answered a question, it is late enough.
Promise.allSettled([navigator.storage?.estimate()]).then(() => {
  window.onstorage = followOtherTab;
  showKnown();
});
