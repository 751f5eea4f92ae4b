// The words for views and ages, as chest_datasets/names.py understands them. The lists are its own.

const LETTER = "[\\p{L}\\p{N}_]";

// One of Python's regular expressions, in which a word may have accents.
export function pattern(source) {
  const boundary = `(?:(?<=${LETTER})(?!${LETTER})|(?<!${LETTER})(?=${LETTER}))`;
  return new RegExp(source.replaceAll("\\b", boundary).replaceAll("\\w", LETTER), "u");
}

const tidy = (text) => text.normalize("NFKC").toLowerCase().replace(/[\s\0]+/g, " ").trim();

// Upper-case letters and digits, without accents.
export const plain = (text) => text.normalize("NFKD").replace(/[^\p{L}\p{N}]/gu, "").toUpperCase();

export function isSideView(text, { lateral, frontal }) {
  const view = tidy(text).replaceAll("_", " ");
  return view.includes("decub") || (pattern(lateral).test(view) && !pattern(frontal).test(view));
}

export function yearsOf(text, { age, years_per_unit: units }) {
  const found = pattern(`^(?:${age})$`).exec(tidy(text));
  return found && Object.hasOwn(units, found[2]) ? Number(found[1].replace(",", ".")) * units[found[2]] : undefined;
}
