// Answers in a health worker's words.

const PNEUMONIA = /^(bacterial?|viral|virus)$|^((bacterial|viral)[ _-])?pneumonia$/i;
const CLOCK = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });

const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const sentence = (text) => capitalised(text).replace(/[^.!?]$/, "$&.");
const listed = (names) => new Intl.ListFormat("en").format(names);

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

// Rounding to 100% would claim a certainty that no model has.
export const percent = (value) => (value > 0.99 ? ">99%" : value < 0.01 ? "<1%" : `${Math.round(100 * value)}%`);

// What a model's score is a score of.
function illness({ classes: [, ...diseases] }) {
  return diseases.every((name) => PNEUMONIA.test(name)) ? "pneumonia" : "disease";
}

function patients({ min_age: min, max_age: max } = {}) {
  const hasMax = typeof max === "number";
  if (min && hasMax) return `patients aged ${min} to ${max}`;
  if (hasMax) return `${max < 18 ? "children" : "patients"} aged ${max} or under`;
  return min ? `patients aged ${min} or over` : "";
}

// What the page is for, with the age limits.
export function purpose(models) {
  const sentences = models.map((card) => {
    const who = patients(card.scope.header_limits), diseases = card.classes.slice(1);
    const ages = who ? ` in ${who}` : models.length > 1 ? " in older patients" : "";
    if (card.task === "no_healthy") return `Tells apart ${listed(card.classes)}${ages}.`;
    const sought = illness(card) === "pneumonia" ? "pneumonia" : diseases.length > 3 ? "signs of disease" : listed(diseases);
    return `Looks for ${sought}${ages}.`;
  });
  return sentences.join(" ");
}

// The card's colour, its heading, and what to do next.
export function verdict(answer) {
  const { status, reason, label, positive, findings, task } = answer;
  if (status === "error") return { tone: "error", heading: "Could not read this file", advice: sentence(reason) };
  if (status === "out_of_scope") return { tone: "refused", heading: "No answer", advice: sentence(reason) };
  if (status === "uncertain") {
    const heading = positive ? `Not sure: may be ${illness(answer)}` : "Not sure";
    return { tone: "uncertain", heading, advice: "Do not rely on the model here. Ask a clinician to read this X-ray." };
  }
  if (task === "no_healthy") return { tone: "named", heading: `Most like ${label}`, advice: "This model cannot say that a chest is healthy." };
  if (!positive) {
    return { tone: "healthy", heading: `No signs of ${illness(answer)}`, advice: "An X-ray can miss illness. If the patient is unwell, go by the examination." };
  }
  const found = findings?.length ? `Found: ${listed(findings)}. ` : answer.classes.length > 2 || illness(answer) === "disease" ? `Most like ${label}. ` : "";
  return { tone: "sick", heading: `Signs of ${illness(answer)}`, advice: `${found}Ask a clinician to see this patient.` };
}

// The bars under a verdict. The classes are not set side by side: the verdict compares the score
// with the model's threshold, so the likeliest single class can seem to contradict it.
export function bars(answer) {
  const { task, classes, probabilities, score, threshold, findings = [] } = answer;
  if (!probabilities) return [];
  const named = (name) => ({ name: capitalised(name), value: probabilities[classes.indexOf(name)] });
  if (task === "no_healthy") return classes.map(named).sort((a, b) => b.value - a.value).slice(0, 5);
  const overall = { name: `${capitalised(illness(answer))} score (cut-off ${percent(threshold)})`, value: score, limit: threshold };
  return [overall, ...findings.map(named)];
}

export const filmName = ({ file, frame }) => (frame === undefined ? file : `${file}, frame ${frame}`);

// When the film was read, and by which model.
export function source({ time, model, limits, status, synthetic }) {
  const when = CLOCK.format(time);
  if (status === "error") return when;
  const who = patients(limits);
  return `${when} · Model ${model}${who ? `, for ${who}` : ""}${synthetic ? ", trained on drawn pictures" : ""}`;
}
