// Picks the model for a frame, by the same rule as `predict`.
import { resize } from "../reading/resize.js";
import { acceptsAge, headerObjection } from "./headers.js";
import { interpret } from "./model.js";

// `models` come youngest patients first.
export async function answerFrame(frame, models, rules) {
  const { age } = frame.header;
  const candidates = age === undefined
    ? models
    : [models.find(({ card }) => acceptsAge(age, card.scope.header_limits)) ?? models.at(-1)];
  for (const model of candidates) {
    const { answer, isTooOld } = await ask(model, frame, rules);
    if (isTooOld && model !== candidates.at(-1)) continue;
    // An answer is kept for longer than its model, so it carries what is needed to show it.
    const { name, task, classes, threshold, synthetic, scope } = model.card;
    return { ...answer, model: name, task, classes, threshold, synthetic, limits: scope.header_limits };
  }
}

async function ask({ card, run }, frame, rules) {
  const { scope, input: { size } } = card;
  const reason = headerObjection(frame.header, scope.header_limits, rules);
  if (reason) return { answer: { status: "out_of_scope", reason } };
  const outputs = await run(resize(await frame.pixels(size), size).grey);
  const answer = interpret(outputs, card, frame);
  if (answer.status === "ok" && frame.header.age < (scope.thin_below_age ?? 0)) answer.status = "uncertain";
  return { answer, isTooOld: answer.status === "out_of_scope" && outputs.reason[0] === scope.too_old };
}
