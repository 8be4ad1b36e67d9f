const storageKey = `storygen-ratings-${study.study}`;
const byId = (id) => document.getElementById(id);
const blank = () => ({ rater: "", item: 0, answers: {} });
let state = blank();

function say(message) {
  byId("message").textContent = message;
  byId("message").hidden = !message;
}

// Each change starts from what is stored, so that a second tab loses nothing of the first's.
function update(change) {
  const item = state.item;
  try {
    state = JSON.parse(localStorage.getItem(storageKey)) ?? state;
  } catch {}
  change(item);
  try {
    localStorage.setItem(storageKey, JSON.stringify(state));
  } catch {
    say("This browser cannot keep your answers. Export them before you close or reload the page.");
  }
  showProgress();
}

// Strings become text nodes, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const answerTo = (item, criterion) => state.answers[`${item} ${criterion}`];
const unanswered = () =>
  [...study.items.keys()].filter((item) => study.criteria.some(([name]) => !answerTo(item, name)));

function showProgress() {
  const total = study.items.length, done = total - unanswered().length;
  Object.assign(byId("progress"), { max: total, value: done });
  byId("done").textContent = `${done} of ${total} done`;
  byId("unanswered").disabled = done === total;
}

function question([name, text]) {
  const choices = study.answers.map(([value, label]) => {
    const checked = answerTo(state.item, name) === value;
    return element("label", {}, element("input", { type: "radio", name, value, checked }), " ", label);
  });
  return element("fieldset", {}, element("legend", {}, element("b", {}, name), ". ", text), ...choices);
}

function showItem() {
  const { context, texts } = study.items[state.item];
  const titles = texts.length > 1 ? ["A", "B"] : ["Continuation"];
  byId("rater").value = state.rater;
  byId("place").textContent = `Item ${state.item + 1}`;
  byId("context").textContent = context;
  byId("texts").replaceChildren(
    ...texts.map((text, n) => element("div", {}, element("h3", {}, titles[n]), element("p", {}, text))),
  );
  byId("questions").replaceChildren(...study.criteria.map(question));
  byId("previous").disabled = state.item === 0;
  byId("next").disabled = state.item === study.items.length - 1;
}

function goTo(target) {
  update((item) => (state.item = target(item)));
  showItem();
}

// A spreadsheet would run a cell that starts like a formula.
const cell = (value) => `"${String(value).replace(/^(?=[=+\-@])/, "'").replaceAll('"', '""')}"`;

function exportAnswers() {
  update((item) => (state.item = item));
  const rater = state.rater.trim(), left = unanswered().length;
  if (!rater) {
    byId("rater").focus();
    return say("Type your name first.");
  }
  const rows = [["study", "rater", "item", "criterion", "answer"]];
  for (const item of study.items.keys()) {
    for (const [name] of study.criteria) {
      if (answerTo(item, name)) rows.push([study.study, rater, item + 1, name, answerTo(item, name)]);
    }
  }
  const text = "\ufeff" + rows.map((row) => row.map(cell).join(",") + "\r\n").join("");
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  element("a", { href, download: `answers-${rater.replace(/[^\p{L}\p{N}]+/gu, "-")}.csv` }).click();
  say(left ? `Exported. Items still unanswered: ${left}.` : "");
}

byId("rater").oninput = ({ target }) =>
  update((item) => Object.assign(state, { item, rater: target.value }));
byId("questions").onchange = ({ target }) =>
  update((item) => {
    state.item = item;
    state.answers[`${item} ${target.name}`] = target.value;
  });
byId("previous").onclick = () => goTo((item) => item - 1);
byId("next").onclick = () => goTo((item) => item + 1);
byId("unanswered").onclick = () => goTo((item) => unanswered()[0] ?? item);
byId("export").onclick = exportAnswers;
byId("restart").onclick = () => {
  if (!confirm("Delete all the answers that this browser has kept?")) return;
  update(() => (state = blank()));
  showItem();
};
update(() => {});
showItem();
