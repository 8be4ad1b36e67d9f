// Each rater's answers. They live in memory, and the browser's storage holds a copy where it can.
const storagePrefix = `storygen-ratings-2-${study.study}-`;
const raters = new Map();

function raterNamed(typed) {
  const name = typed.normalize().trim().replace(/\s+/g, " ");
  const key = storagePrefix + name.toLowerCase();
  if (!raters.has(key)) raters.set(key, { key, name, answers: {}, unsaved: {}, exported: "{}" });
  return raters.get(key);
}

// Takes in what the same rater answered in another tab.
function load(rater) {
  try {
    const stored = JSON.parse(localStorage.getItem(rater.key));
    Object.assign(rater.answers, stored?.answers, rater.unsaved);
  } catch {} // What is in memory stands, and `save` finds out whether storage works.
}

// Returns whether the browser kept the answers.
function save(rater) {
  try {
    localStorage.setItem(rater.key, JSON.stringify({ name: rater.name, answers: rater.answers }));
    rater.unsaved = {};
    return true;
  } catch {
    return false;
  }
}

function loadAll() {
  try {
    for (const key of Object.keys(localStorage)) {
      if (key.startsWith(storagePrefix)) load(raterNamed(JSON.parse(localStorage.getItem(key)).name));
    }
    // The first version of the page kept one set of answers for the whole browser.
    const first = JSON.parse(localStorage.getItem(`storygen-ratings-${study.study}`));
    const rater = first && raterNamed(first.rater.trim() || "unnamed");
    if (rater && !localStorage.getItem(rater.key)) rater.answers = { ...first.answers, ...rater.answers };
  } catch {} // Without storage, only this tab's raters are known.
}

const hasAnswers = (rater) => Object.keys(rater.answers).length > 0;
const isExported = (rater) => rater.exported === JSON.stringify(rater.answers);
const isAtRisk = (rater) => Object.keys(rater.unsaved).length > 0 && !isExported(rater);
const answerTo = (rater, item, criterion) => rater.answers[`${item} ${criterion}`];
const unanswered = (rater) =>
  [...study.items.keys()].filter((item) => study.criteria.some(([name]) => !answerTo(rater, item, name)));

function setAnswer(rater, item, criterion, answer) {
  rater.unsaved[`${item} ${criterion}`] = rater.answers[`${item} ${criterion}`] = answer;
  load(rater);
}

// A spreadsheet would run a cell that starts like a formula.
const cell = (value) => `"${String(value).replace(/^(?=[=+\-@])/, "'").replaceAll('"', '""')}"`;

function csvOf(rater) {
  const rows = [["study", "rater", "item", "criterion", "answer"]];
  for (const item of study.items.keys()) {
    for (const [name] of study.criteria) {
      const answer = answerTo(rater, item, name);
      if (answer) rows.push([study.study, rater.name, item + 1, name, answer]);
    }
  }
  return "\ufeff" + rows.map((row) => row.map(cell).join(",") + "\r\n").join("");
}
