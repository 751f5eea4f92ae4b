// Asks the models in turn, youngest patients first, until one takes the frame: `predict`'s rule.
import { resize } from "../reading/resize.js";
import { headerObjection, isTooOld } from "./headers.js";
import { interpret } from "./model.js";

export async function answerFrame(frame, models, rules) {
  for (const model of models) {
    const answer = await ask(model, frame, rules, model === models.at(-1));
    if (!answer) continue;
    // An answer is kept for longer than its model, so it carries what is needed to show it.
    const { name, task, classes, threshold, synthetic, scope } = model.card;
    return { ...answer, model: name, task, classes, threshold, synthetic, limits: scope.header_limits };
  }
}

// The model's answer, or null if it leaves the frame to a model for older patients.
async function ask({ card, run }, frame, rules, isLast) {
  const { scope } = card, { header } = frame;
  if (!isLast && isTooOld(header, scope.header_limits)) return null;
  const reason = headerObjection(header, scope.header_limits, rules);
  if (reason) return { status: "out_of_scope", reason };
  const outputs = await run(resize(frame.picture, card.input.size).grey);
  if (!isLast && outputs.reason[0] === scope.too_old) return null;
  const answer = interpret(outputs, card, frame);
  return answer.status === "ok" && header.age < (scope.thin_below_age ?? 0) ? { ...answer, status: "uncertain" } : answer;
}
