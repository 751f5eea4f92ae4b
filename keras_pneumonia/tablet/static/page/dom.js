export const element = (id) => document.getElementById(id);

export const fromTemplate = (id) => document.importNode(element(id).content.firstElementChild, true);

export const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

// Names this copy of the page, since one host may serve several.
export const SITE = new URL(".", location).href;
