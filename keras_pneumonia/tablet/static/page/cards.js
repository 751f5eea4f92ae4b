// The list of answers, newest first.
import { element, fromTemplate } from "./dom.js";
import { marksOf, shape } from "./marks.js";
import { openViewer } from "./viewer.js";
import { bars, filmName, percent, source, verdict } from "./wording.js";

const shown = new Map();

export const shownAnswers = () => [...shown.values()].map(({ answer }) => answer);

export function addCard(answer) {
  if (shown.has(answer.id)) return;
  const card = cardOf(answer);
  shown.set(answer.id, { answer, card });
  element("results").prepend(card);
}

// Makes the list hold exactly these answers.
export function showCards(answers) {
  const wanted = new Set(answers.map(({ id }) => id));
  for (const [id, { card }] of shown) {
    if (wanted.has(id)) continue;
    URL.revokeObjectURL(card.querySelector("img")?.src);
    card.remove();
    shown.delete(id);
  }
  answers.forEach(addCard);
}

function cardOf(answer) {
  const card = fromTemplate("result"), part = (selector) => card.querySelector(selector);
  const { tone, heading, advice } = verdict(answer);
  card.className = tone;
  part(".file").textContent = filmName(answer);
  part("h2").textContent = heading;
  part(".advice").textContent = advice;
  part(".bars").append(...bars(answer).map(barOf));
  part(".source").textContent = source(answer);
  const picture = part(".picture");
  if (answer.thumbnail) {
    shape(picture, answer);
    part("img").src = URL.createObjectURL(answer.thumbnail);
    picture.append(marksOf(answer));
    picture.addEventListener("click", () => openViewer(answer));
  } else picture.remove();
  return card;
}

function barOf({ name, value, limit }) {
  const bar = fromTemplate("bar"), part = (selector) => bar.querySelector(selector);
  part(".name").textContent = name;
  part("b").textContent = percent(value);
  part(".fill").style.width = `${100 * value}%`;
  if (limit === undefined) part(".limit").remove();
  else part(".limit").style.left = `${100 * limit}%`;
  return bar;
}
